#pragma once

#include <prometheus/gauge.h>

#include <map>
#include <optional>
#include <vector>

#include "reactors/cgroups/controls.h"
#include "reactors/pace.h"
#include "state/units.h"

namespace qrmd {

struct MemoryWishes {
  struct Limits {
    Cgroup cgroup;
    std::optional<Bytes> max;
    std::optional<Bytes> high;
    std::optional<Bytes> swap;
  };
  // The cgroups among which one budget is divided, with their shares.
  using Shares = std::map<std::filesystem::path, std::pair<Cgroup, Bytes>>;

  Limits& of(const Cgroup& cgroup) {
    return limits.try_emplace(cgroup.name, Limits{cgroup}).first->second;
  }

  std::map<std::filesystem::path, Limits> limits;
  std::vector<Shares> budgets;
};

// Keeps memory limits and budgets, and gives back what is no longer wished for. It never sets a
// hard limit below what a cgroup still holds after reclaim. It may block, and is for one thread.
class MemoryLimits {
 public:
  MemoryLimits(CgroupFiles& files, Milliseconds deadline, prometheus::Registry& registry);

  void set_deadline(Milliseconds deadline) { deadline_ = deadline; }
  // Takes over what an earlier run has left in the cgroup.
  void inherit(const Cgroup& cgroup);
  void settle(MemoryWishes wishes, Instant now);

 private:
  // A cgroup that is over its share of a budget that is itself overdrawn.
  struct Overdraft {
    Instant since;
    Instant reclaimed;
    Bytes held_at;
  };
  using Overdrafts = std::map<std::filesystem::path, Overdraft>;

  void enforce(const MemoryWishes::Shares& budget, Instant now, MemoryWishes& wishes,
               Overdrafts& overdrafts);
  Bytes reclaim_to(const Cgroup& cgroup, Bytes target);
  void settle(const Cgroup& cgroup, const Control& control, std::optional<Bytes> wish);

  CgroupFiles& files_;
  Milliseconds deadline_;
  prometheus::Gauge& overdrawn_;
  std::map<std::filesystem::path, Cgroup> limited_;
  std::map<std::filesystem::path, Instant> flushed_;
  Overdrafts overdrafts_;
};

}  // namespace qrmd
