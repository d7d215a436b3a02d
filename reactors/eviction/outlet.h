#pragma once

#include <functional>

#include "reactors/eviction/hearing.h"

namespace qrmd::eviction {

enum class Outcome : std::uint8_t {
  evicted,
  gone,         // The cluster no longer has the pod.
  blocked,      // By a disruption budget.
  failed,       // For a cause that may not hold for another pod.
  unreachable,  // For a cause that holds for every pod, and may pass.
  unavailable,  // There is nobody to ask.
  dry_run,
};
constexpr auto names_of(Outcome /*unused*/) {
  return std::to_array<std::string_view>(
      {"evicted", "gone", "blocked", "failed", "unreachable", "unavailable", "dry-run"});
}

struct Answer {
  Outcome outcome{};
  std::string problem;
};

// An eviction that has had no answer for this long is decided again.
constexpr Milliseconds longest_answer{30'000};

// Carries evictions out. qrmd itself never signals a process.
class Outlet {
 public:
  using Done = std::function<void(Answer)>;

  virtual ~Outlet() = default;

  // Returns at once. Without `grace` the pod has its own. `done` is called at most once, on any
  // thread, and perhaps after the outlet is gone.
  virtual void evict(const Verdict& verdict, std::optional<std::chrono::seconds> grace,
                     Done done) = 0;
};

}  // namespace qrmd::eviction
