#include "host/http/server.h"

#include <arpa/inet.h>
#include <httplib.h>

#include "state/descriptor.h"
#include "state/parsing.h"

namespace qrmd {
namespace {

constexpr std::size_t workers = 4;
constexpr std::chrono::seconds patience{2};
constexpr std::size_t largest_request = 16 << 10;

// The library would buffer a request's head without end, for as long as it trickles in.
class BoundedStream final : public httplib::Stream {
 public:
  explicit BoundedStream(Stream& inner) : inner_(inner) {}

  ssize_t read(char* bytes, std::size_t size) override {
    if (left_ == 0 || std::chrono::steady_clock::now() > deadline_) return -1;
    const ssize_t count = inner_.read(bytes, std::min(size, left_));
    if (count > 0) left_ -= static_cast<std::size_t>(count);
    return count;
  }
  ssize_t write(const char* bytes, std::size_t size) override { return inner_.write(bytes, size); }
  bool is_readable() const override { return inner_.is_readable(); }
  bool is_writable() const override { return inner_.is_writable(); }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return inner_.socket(); }

 private:
  Stream& inner_;
  std::size_t left_ = largest_request;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + patience;
};

// Answers one request on each connection, since an idle one would hold a worker.
class BoundedServer final : public httplib::Server {
  bool process_and_close_socket(socket_t socket) override {
    const Descriptor connection{socket};
    return httplib::detail::process_client_socket(
        socket, patience.count(), 0, patience.count(), 0, [this](httplib::Stream& stream) {
          BoundedStream bounded{stream};
          bool closed = false;
          const auto note_arrival = [&](httplib::Request& request) {
            stream.get_local_ip_and_port(request.local_addr, request.local_port);
          };
#ifdef CPPHTTPLIB_RANGE_MAX_COUNT  // Debian 13's version also takes the two addresses.
          return process_request(bounded, "", 0, "", 0, true, closed, note_arrival);
#else
          return process_request(bounded, true, closed, note_arrival);
#endif
        });
  }
};

// A web site can point its own name at loopback, and so have a browser there read our pages. Its
// requests still carry that name.
bool under_a_foreign_name(const httplib::Request& request, const HostPort& address) {
  const std::string& local = request.local_addr;
  if (!local.starts_with("127.") && !local.starts_with("::ffff:127.") && local != "::1")
    return false;
  std::string host = request.get_header_value("Host");
  if (host.empty() || host.starts_with('[')) return false;
  host = host.substr(0, host.find(':'));
  in_addr number{};
  return inet_pton(AF_INET, host.c_str(), &number) != 1 && !same_but_for_case(host, "localhost") &&
         !same_but_for_case(host, address.host);
}

Page page_for(const httplib::Request& request, const HostPort& address, const Routes& routes) {
  if (under_a_foreign_name(request, address)) {
    return {"on loopback, the Host must be localhost, an IP address or that of --http-address\n",
            403};
  }
  if (request.method != "GET" && request.method != "HEAD") return {"only GET is served\n", 405};
  if (!request.ranges.empty()) return {"ranges are not served\n", 416};
  if (const auto route = routes.find(request.path); route != routes.end()) return route->second();
  Page index{"qrmd serves:\n", 404};
  for (const auto& [path, route] : routes) index.body += path + "\n";
  return index;
}

void send(Page page, const httplib::Request& request, httplib::Response& response) {
  response.status = page.status;
  if (!request.ranges.empty()) return;  // The library would cut the body to them.
  // Given as a provider, a body is not compressed, which would take longer than making it.
  const std::size_t length = page.body.size();
  response.set_content_provider(
      length, page.type,
      [body = std::move(page.body)](std::size_t from, std::size_t count, httplib::DataSink& sink) {
        const auto part = std::string_view{body}.substr(from, count);
        return sink.write(part.data(), part.size());
      });
}

}  // namespace

HttpServer::HttpServer() : server_(std::make_unique<BoundedServer>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool{workers}; };
  server_->set_tcp_nodelay(true);
  server_->set_default_headers(
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});
  // The default, SO_REUSEPORT, would let two daemons share a port unnoticed.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
}

HttpServer::~HttpServer() {
  if (!thread_.joinable()) return;
  server_->stop();
  thread_.join();
}

std::expected<std::unique_ptr<HttpServer>, std::string> HttpServer::start(const HostPort& address,
                                                                          Routes routes) {
  std::unique_ptr<HttpServer> http{new HttpServer};
  httplib::Server& server = *http->server_;
  // This runs before a request's body is read, so no body ever is.
  server.set_pre_routing_handler([address, routes = std::move(routes)](
                                     const httplib::Request& request, httplib::Response& response) {
    send(page_for(request, address, routes), request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
  errno = EADDRNOTAVAIL;  // An unknown host name sets none.
  if (!server.bind_to_port(address.host, address.port)) {
    return system_failure("cannot serve {} (see --http-address)", url_of(address));
  }
  http->thread_ = std::thread{[&server] { server.listen_after_bind(); }};
  // Until then, the library ignores a request to stop.
  while (!server.is_running()) std::this_thread::yield();
  return http;
}

std::string url_of(const HostPort& address) {
  const auto host = address.host.contains(':') ? "[" + address.host + "]" : address.host;
  return fmt::format("http://{}:{}", host, address.port);
}

}  // namespace qrmd
