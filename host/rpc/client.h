#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "host/rpc/status.h"

namespace grpc {
class Channel;
}

namespace qrmd::rpc {

// A larger reply gets RESOURCE_EXHAUSTED.
constexpr int largest_reply = 16 << 20;

struct CallOptions {
  // For the whole call. Clear it for a stream that should last.
  std::optional<std::chrono::milliseconds> timeout = std::chrono::seconds{10};
  StringMap metadata;    // Keys are in lower case.
  std::stop_token stop;  // Ends the call, from any thread, as CANCELLED.
};

// Calls a gRPC server on a unix socket. Calls block, and may come from several threads at once.
// The first call connects. One that finds the server gone is UNAVAILABLE, and the next connects
// afresh, so the pace of retries is the caller's.
class Client {
 public:
  explicit Client(std::filesystem::path socket, std::string authority = "localhost")
      : socket_(std::move(socket)), authority_(std::move(authority)) {}

  // `method` is the full name, such as "/package.Service/Method".
  template <class Reply>
  Outcome<Reply> call(const std::string& method, const Message& request,
                      const CallOptions& options = {}) {
    Outcome<Reply> result = std::unexpected(Status{Code::internal, "the server sent no reply"});
    const auto ended =
        stream<Reply>(method, request, [&](Reply reply) { result = std::move(reply); }, options);
    if (!ended) return std::unexpected(ended.error());
    return result;
  }

  // Hands each message of a server's stream to `receive`, until the stream ends.
  template <class Reply>
  Outcome<> stream(const std::string& method, const Message& request,
                   const std::function<void(Reply)>& receive, const CallOptions& options = {}) {
    return exchange(method, request, options, [&](std::string_view bytes) {
      Reply reply;
      if (!reply.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return false;
      receive(std::move(reply));
      return true;
    });
  }

 private:
  // `parse` returns false for a message that it cannot read.
  Outcome<> exchange(const std::string& method, const Message& request, const CallOptions& options,
                     const std::function<bool(std::string_view)>& parse);
  Outcome<std::shared_ptr<grpc::Channel>> connection();

  std::filesystem::path socket_;
  std::string authority_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace qrmd::rpc
