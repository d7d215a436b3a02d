#pragma once

#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "host/http/address.h"

namespace qrmd {

struct Page {
  std::string body;  // Not empty.
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
};

// By path. Each is called on one of a few threads.
using Routes = std::map<std::string, std::function<Page()>>;

// Answers one GET or HEAD on each connection, and nothing else.
class HttpServer {
 public:
  // Any more are closed at once.
  static constexpr std::size_t most_connections = 64;

  static std::expected<std::unique_ptr<HttpServer>, std::string> start(const HostPort& address,
                                                                       Routes routes);
  virtual ~HttpServer() = default;

  // With the port that was chosen, where it was given 0.
  virtual HostPort address() const = 0;
};

}  // namespace qrmd
