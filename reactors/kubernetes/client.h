#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "reactors/kubernetes/cluster.h"
#include "reactors/kubernetes/loop.h"
#include "state/text.h"

namespace qrmd {

using Json = nlohmann::json;

enum class Verb : std::uint8_t { get, create, patch, apply, remove };

// The text as one segment of a URL's path, or one value of its query.
std::string escaped(std::string_view text);

// The format with each argument escaped.
template <class... Parts>
std::string api_path(std::string_view format, const Parts&... parts) {
  return fmt::format(fmt::runtime(format), escaped(parts)...);
}

// Bytes that are not UTF-8 are replaced.
std::string to_body(const Json& json);

struct Call {
  std::string_view purpose;  // A literal, for metrics and logs.
  Verb verb = Verb::get;
  std::string path;
  std::string body;  // JSON. That of a patch is a merge patch.
  Milliseconds timeout{20'000};
  // If set, gets the lines of a successful reply as they come, and returns whether to go on.
  // It may set alarms, but neither send nor cancel.
  std::function<bool(std::string_view)> on_line;
};

struct Reply {
  int status = 0;  // Zero where no whole answer came.
  std::string body;
  std::string problem;  // Fit for a log. Empty after a success.

  bool ok() const { return status / 100 == 2; }
  // Whether the same call may succeed later.
  bool transient() const { return status == 0 || status == 401 || status == 429 || status >= 500; }
};

// Calls the API server, over connections that it keeps. It never retries: a reactor knows better
// whether the call is still wanted. For the loop's thread; others go through `Loop::post`.
class Client {
 public:
  using Done = std::function<void(const Reply&)>;
  using Ticket = std::uint64_t;

  // Of a reply, or of one line of a stream.
  static constexpr std::size_t largest_reply = 64 << 20;

  Client(Loop& loop, Cluster cluster, prometheus::Registry& registry);
  ~Client();

  Loop& loop() { return loop_; }
  // No write would last, so a reactor need not try any.
  bool dry_run() const { return cluster_.dry_run; }

  // `done` is called later, once, unless the call is cancelled or the loop stops.
  Ticket send(Call call, Done done);
  void cancel(Ticket ticket);

 private:
  class Transfer;

  void finish(Ticket ticket, const Reply& reply);

  Loop& loop_;
  Cluster cluster_;
  prometheus::Family<prometheus::Counter>& requests_;
  std::map<Ticket, std::unique_ptr<Transfer>> transfers_;
  Ticket last_ticket_ = 0;
};

// Logs a reactor's failure when it begins, not at each retry.
class FailureLog {
 public:
  void note(std::string_view doing, const Reply& reply);

 private:
  int last_status_ = 200;
};

}  // namespace qrmd
