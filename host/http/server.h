#pragma once

#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "host/config/config.h"

namespace httplib {
class Server;
}

namespace qrmd {

struct Page {
  std::string body;  // Not empty.
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
};

// By path. Each is called on one of a few threads.
using Routes = std::map<std::string, std::function<Page()>>;

// Answers GET and HEAD, and nothing else.
class HttpServer {
 public:
  static std::expected<std::unique_ptr<HttpServer>, std::string> start(const HostPort& address,
                                                                       Routes routes);
  ~HttpServer();

 private:
  HttpServer();

  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

// Such as "http://[::1]:9464".
std::string url_of(const HostPort& address);

}  // namespace qrmd
