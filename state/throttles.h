#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "state/snapshot.h"

// What is taken from reclaimed pods for the moment. It lies over the ledger and is never stored.

namespace qrmd {

struct Throttle {
  // A cap on the whole pod's CPU time. The kernel's least is 1 ms a period.
  std::optional<MilliCpu> cpu;
  // The period that the cap is counted over, if not the pod's own. A short one evens out bursts.
  std::optional<std::chrono::microseconds> period;
  CpuSet keep_off;  // Ignored where it would leave a container no CPU.

  bool operator==(const Throttle&) const = default;
};

using Throttles = std::map<PodUid, Throttle>;
using ThrottlesPtr = std::shared_ptr<const Throttles>;

// Null for a pod that is not throttled, as only a reclaimed one can be.
const Throttle* throttle_of(const Throttles& throttles, const Pod& pod);

// The CPUs that a container should have now. Doors and the cgroup writer both ask here, so neither
// undoes the other's work. Never empty. Absent when the container holds no CPU grant.
std::optional<CpuSet> cpus_now(const Snapshot& snapshot, const Throttles& throttles, const Pod& pod,
                               std::string_view container);

// Holds the throttles in force. Thread-safe.
class ThrottleOverlay {
 public:
  ThrottlesPtr get() const {
    const std::scoped_lock lock{mutex_};
    return throttles_;
  }
  // Returns those that were in force before.
  ThrottlesPtr exchange(ThrottlesPtr throttles) {
    const std::scoped_lock lock{mutex_};
    return std::exchange(throttles_, std::move(throttles));
  }

 private:
  mutable std::mutex mutex_;
  ThrottlesPtr throttles_ = std::make_shared<Throttles>();
};

}  // namespace qrmd
