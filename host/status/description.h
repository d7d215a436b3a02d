#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/status/history.h"
#include "state/pressure.h"
#include "state/throttles.h"

// The node as JSON, which docs/status.md documents. All text in it is printable ASCII: users' text
// is written as it is in metrics.

namespace qrmd::status {

using Json = nlohmann::json;

// What a daemon knows besides its ledger.
struct Conditions {
  Time now;
  ThrottlesPtr throttles = std::make_shared<Throttles>();
  Suppressions suppressions;
  StringMap degraded;
  bool sensing = false;
  const History* history = nullptr;
};

enum class Audience : std::uint8_t {
  owner,
  anyone,  // Learns no more about a pod or claim than the metrics tell.
};

Json describe_node(const Snapshot& snapshot, const Conditions& conditions = {},
                   Audience audience = Audience::owner);
Json describe_pod(const Snapshot& snapshot, const Conditions& conditions, const Pod& pod,
                  Audience audience = Audience::owner);
Json describe_event(const Event& event, Time now);
Json identity(std::string_view uid, std::string_view name_space, std::string_view name);
Json describe_time(Time time);

// In the order of their admission. The pointers are good for as long as the snapshot is.
std::vector<const Pod*> pods_by_age(const Snapshot& snapshot);

}  // namespace qrmd::status
