#include "host/http/server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <httplib.h>
#include <netinet/tcp.h>

#include <atomic>
#include <list>
#include <thread>

#include "state/parsing.h"
#include "state/poll_until.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t workers = 4;
constexpr auto patience = 2s;
constexpr std::size_t largest_request = 16 << 10;

// The library's own would buffer a request's head without end, and hold a worker for as long as it
// trickles in. This one has the whole head before the library sees it.
class Connection final : public httplib::Stream {
 public:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  HostPort arrived_at() const { return address_of(socket_); }
  Clock::time_point deadline() const { return deadline_; }

  // Takes what has come, and says whether there is no more to wait for.
  bool receive() {
    const std::size_t had = unread_.size();
    const ssize_t count = recv(socket(), &request_.at(had), request_.size() - had, MSG_DONTWAIT);
    if (count <= 0) return count == 0 || errno != EAGAIN;
    unread_ = {request_.data(), had + static_cast<std::size_t>(count)};
    return unread_.size() == request_.size() || unread_.contains("\r\n\r\n");
  }

  ssize_t read(char* bytes, std::size_t size) override {
    if (unread_.empty()) return -1;
    const std::size_t count = unread_.copy(bytes, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, std::size_t size) override {
    return is_writable() ? ::send(socket(), bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) : -1;
  }
  bool is_readable() const override { return !unread_.empty(); }
  bool is_writable() const override {
    pollfd room{socket(), POLLOUT, 0};
    poll_until({&room, 1}, Clock::now() + patience);
    return room.revents != 0;
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_.get(); }

 private:
  Descriptor socket_;
  Clock::time_point deadline_ = Clock::now() + patience;
  std::array<char, largest_request> request_{};
  std::string_view unread_;
};

// A web site can point its own name at loopback, and so have a browser there read our pages. Its
// requests still carry that name.
bool under_a_foreign_name(const httplib::Request& request, const HostPort& address) {
  const std::string& local = request.local_addr;
  if (!local.starts_with("127.") && !local.starts_with("::ffff:127.") && local != "::1") {
    return false;
  }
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

// The library reads requests and writes replies. Connections are accepted here, since it would
// queue any number of them.
class Listening final : public HttpServer, private httplib::Server {
 public:
  Listening(Descriptor socket, const HostPort& address, Routes routes)
      : socket_(std::move(socket)), address_{address.host, address_of(socket_).port} {
    svr_sock_ = socket_.get();  // Without one, the library takes itself to be stopping.
    set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
          "require-trusted-types-for 'script'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cross-Origin-Resource-Policy", "same-origin"},
         {"Cache-Control", "no-store"}});
    // This runs before a request's body is read, so no body ever is.
    set_pre_routing_handler([this, routes = std::move(routes)](const httplib::Request& request,
                                                               httplib::Response& response) {
      send(page_for(request, address_, routes), request, response);
      return HandlerResponse::Handled;
    });
    thread_ = std::jthread{[this](const std::stop_token& stop) { accept_until(stop); }};
  }

  HostPort address() const override { return address_; }

 private:
  void accept_until(const std::stop_token& stop) {
    const std::stop_callback wake{stop, [this] { shutdown(socket_.get(), SHUT_RDWR); }};
    httplib::ThreadPool pool{workers};
    while (!stop.stop_requested()) {
      std::vector<pollfd> files{{socket_.get(), POLLIN, 0}};
      for (const auto& connection : arriving_) files.push_back({connection->socket(), POLLIN, 0});
      poll_until(files,
                 arriving_.empty() ? Clock::time_point::max() : arriving_.front()->deadline());
      auto file = files.begin();
      arriving_.remove_if([&](const auto& connection) {
        if ((++file)->revents == 0 || !connection->receive()) {
          return connection->deadline() <= Clock::now();
        }
        hand_over(connection, pool);
        return true;
      });
      if (files.front().revents == POLLIN) accept_one();
    }
    pool.shutdown();
  }

  // The oldest gives way, so that silent clients cannot keep a probe out.
  void accept_one() {
    if (Descriptor client{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      if (arriving_.size() == most_connections) arriving_.pop_front();
      arriving_.push_back(std::make_shared<Connection>(std::move(client)));
    } else if (errno != EAGAIN) {
      std::this_thread::sleep_for(100ms);  // Out of descriptors or memory, so do not spin.
    }
  }

  void hand_over(const std::shared_ptr<Connection>& connection, httplib::ThreadPool& pool) {
    if (unanswered_ >= most_connections) return;
    ++unanswered_;
    pool.enqueue([this, connection] {
      answer(*connection);
      --unanswered_;
    });
  }

  void answer(Connection& connection) {
    bool closed = false;
    const auto note_arrival = [&](httplib::Request& request) {
      request.local_addr = connection.arrived_at().host;
    };
#ifdef CPPHTTPLIB_RANGE_MAX_COUNT  // Debian 13's version also takes the two addresses.
    process_request(connection, "", 0, "", 0, true, closed, note_arrival);
#else
    process_request(connection, true, closed, note_arrival);
#endif
  }

  Descriptor socket_;
  HostPort address_;
  std::list<std::shared_ptr<Connection>> arriving_;  // Oldest first.
  std::atomic<std::size_t> unanswered_ = 0;
  std::jthread thread_;
};

}  // namespace

std::expected<std::unique_ptr<HttpServer>, std::string> HttpServer::start(const HostPort& address,
                                                                          Routes routes) {
  auto socket = bind_to(address);
  if (socket && listen(socket->get(), SOMAXCONN) != 0) {
    socket = system_failure("cannot serve {}", url_of(address));
  }
  if (!socket) return std::unexpected(socket.error() + " (see --http-address)");
  fcntl(socket->get(), F_SETFL, O_NONBLOCK);
  const int on = 1;
  setsockopt(socket->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return std::make_unique<Listening>(std::move(*socket), address, std::move(routes));
}

}  // namespace qrmd
