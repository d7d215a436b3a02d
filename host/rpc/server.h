#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "host/rpc/status.h"

namespace qrmd::rpc {

// A larger request gets RESOURCE_EXHAUSTED, unless its server was given another limit.
constexpr int largest_request = 4 << 20;
// On one socket. Any more are closed at once.
constexpr std::size_t most_connections = 128;
// On one connection. A client holds back any more until one has ended.
constexpr int most_open_calls = 256;
// A stream whose reader is this many messages behind is ended.
constexpr std::size_t most_unsent_messages = 1024;

// A call in progress. It may be kept and answered later from any thread, even once the server is
// gone, and never blocks. The first ending counts; a call dropped without one ends as INTERNAL.
class Call {
 public:
  virtual ~Call() = default;

  // Sends the one reply of a unary call, and ends it.
  virtual void reply(const Message& message) = 0;
  // Sends one message of a stream. False once the call has ended or the reader is known to be gone.
  virtual bool write(const Message& message) = 0;
  // Ends a stream, or fails any call.
  virtual void finish(const Status& status) = 0;

  // What the client sent under this lower-case key. Absent once the call has ended.
  virtual std::optional<std::string> metadata(std::string_view key) const = 0;
};
using CallPtr = std::shared_ptr<Call>;

// Runs on the server's one thread, so it must not block.
using Handler = std::function<void(std::string_view request, const CallPtr& call)>;
// By full name, such as "/package.Service/Method". Any other method is UNIMPLEMENTED.
using Methods = std::map<std::string, Handler, std::less<>>;

// Makes a handler of `void handle(const Request&, const CallPtr&)`.
template <class Request, class Handle>
Handler taking(Handle handle) {
  return [handle = std::move(handle)](std::string_view bytes, const CallPtr& call) {
    Request request;
    if (request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      handle(request, call);
    } else {
      call->finish({Code::invalid_argument,
                    "the request is not the message that this method takes, or its text is not "
                    "UTF-8"});
    }
  };
}

// Serves unary and server-streaming gRPC on a unix socket, which a Listener keeps in place.
// Destroying it removes the socket, and gives open calls a moment to end.
class Server {
 public:
  static std::expected<std::unique_ptr<Server>, std::string> start(
      const std::filesystem::path& socket, Methods methods, int largest = largest_request);
  virtual ~Server() = default;

  // Replaces the socket file after the delay. Open connections stay.
  virtual void renew_socket(std::chrono::milliseconds delay) = 0;
};

}  // namespace qrmd::rpc
