#include "host/http_server.h"

#include <httplib.h>

#include "state/descriptor.h"

namespace qrmd {
namespace {

constexpr std::size_t workers = 4;
constexpr std::chrono::seconds patience{2};

Page page_for(const httplib::Request& request, const Routes& routes) {
  if (request.method != "GET" && request.method != "HEAD") return {"only GET is served\n", 405};
  if (!request.ranges.empty()) return {"ranges are not served\n", 416};
  if (const auto route = routes.find(request.path); route != routes.end()) return route->second();
  Page index{"qrmd serves:\n", request.path == "/" ? 200 : 404};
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

HttpServer::HttpServer() : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool{workers}; };
  // An idle connection would hold a worker, and wake it a hundred times a second.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(patience.count());
  server_->set_read_timeout(patience);
  server_->set_write_timeout(patience);
  server_->set_tcp_nodelay(true);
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
  server.set_pre_routing_handler(
      [routes = std::move(routes)](const httplib::Request& request, httplib::Response& response) {
        send(page_for(request, routes), request, response);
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
