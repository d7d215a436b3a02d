#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "state/advice.h"

// The harm that protected pods suffer, and what is being done about it.

namespace qrmd {

// On the monotonic clock, which the kernel's probes read too.
using Moment = std::chrono::steady_clock::time_point;

enum class Stall : std::uint8_t {
  cpu_wait,  // Ready to run, while another held the CPU.
  reclaim,   // Freeing memory before it could have any, and not because of its own limit.
};
constexpr auto names_of(Stall /*unused*/) {
  return std::to_array<std::string_view>({"cpu-wait", "reclaim"});
}

// A protected pod has stalled for longer than it should.
struct Pressure {
  Stall stall = Stall::cpu_wait;
  PodUid victim;
  std::vector<PodUid> offenders;  // Reclaimed pods. Empty where none can be named.
  NumaId node{};
  CpuSet cpus;       // Where it stalled: the CPUs of one L3, or of the node.
  CpuSet contested;  // Those of them that it was kept from, where that is known.
  std::chrono::nanoseconds stalled{};
  Moment onset;  // When the stall began.
};

// How a reclaimed pod is being held back.
struct Suppression {
  double level = 0;  // The share of its CPU time that is withheld, above 0 and below 1.
  NodeSet nodes;     // Where it did harm.
  Moment since;      // It has been held back without a break since then.
  bool pressure_persists = false;  // Its victims still suffer, though it can be held no tighter.

  bool operator==(const Suppression&) const = default;
};
using Suppressions = std::map<PodUid, Suppression>;

// The reclaim stalls of protected pods on one node.
struct ReclaimStalls {
  std::chrono::nanoseconds total{};  // Only ever rises, so two readings give a rate.
  Moment last;
  PodUid last_victim;
};

// Where the suppressor posts what it knows, for the evictor and for reports. Thread-safe.
class PressureBoard {
 public:
  // Only the pods that are held back now.
  Suppressions suppressions() const;
  ByNode<ReclaimStalls> reclaim_stalls() const;

  // Called on the suppressor's thread after each reclaim stall is posted, so it must be quick.
  // It replaces the one before, which is never called after this returns. It may be empty.
  void on_reclaim_stall(std::function<void()> listener);

  void post(Suppressions suppressions);
  void post_reclaim_stall(const Pressure& pressure);

 private:
  mutable std::mutex mutex_;
  Suppressions suppressions_;
  ByNode<ReclaimStalls> stalls_;
  std::mutex listener_mutex_;
  std::function<void()> listener_;
};

}  // namespace qrmd
