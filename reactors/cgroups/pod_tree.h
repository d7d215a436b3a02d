#pragma once

#include <functional>
#include <mutex>

#include "reactors/cgroups/chores.h"
#include "reactors/cgroups/cpusets.h"
#include "reactors/cgroups/plan.h"
#include "reactors/cgroups/quotas.h"
#include "reactors/cgroups/targets.h"
#include "reactors/cgroups/writer.h"

namespace qrmd {

void settle_idle(CgroupFiles& files, const Cgroup& cgroup, bool idle);

// One pod's cgroup and those of its containers, as last seen. Thread-safe.
class PodTree {
 public:
  // What to go by. It is asked with the pod locked, so an older word never overwrites a newer one.
  using Orders = std::function<std::pair<PlanPtr, ThrottlesPtr>()>;
  enum class Effort : std::uint8_t {
    quota,    // Only the quotas.
    changes,  // What differs from the last time.
    repair,   // Everything, against what the kernel has.
  };

  PodTree(PodUid uid, const Cgroup& cgroup, CgroupFiles& files)
      : uid_(std::move(uid)), cgroup_(cgroup), files_(files), ids_{cgroup} {}

  const Cgroup& cgroup() const { return cgroup_; }
  PodCgroup ids() const;
  std::vector<Cgroup> children() const;
  std::optional<Cgroup> container(std::string_view name) const;

  // Lists the containers afresh. `runtime_ids` are by name.
  void survey(const StringMap& runtime_ids);
  void settle_cpu(const Orders& orders, Effort effort);
  // For the thread that surveys.
  void settle_mems(const Plan& plan, Effort effort, Chores& chores);
  // Gives back the quotas, the weight, and the CPUs that a throttle took.
  void release();

 private:
  struct Child {
    Cgroup cgroup;
    std::string container;  // Empty for the sandbox, and while the runtime's id is not known.
  };
  // Everything that the quotas and the class follow from.
  struct Rules {
    QuotaRule pod;
    std::vector<QuotaRule> containers;
    std::optional<MilliCpu> ceiling;
    bool idle = false;
    bool operator==(const Rules&) const = default;
  };

  template <class Set>
  Pins<Set> pins(const Placing<Set>& placing) const;
  Rules rules(const Plan& plan, const Throttles& throttles, const Pod& pod) const;
  void settle_quotas(const Rules& rules);

  const PodUid uid_;
  const Cgroup cgroup_;
  CgroupFiles& files_;

  mutable std::mutex mutex_;
  PodCgroup ids_;
  std::vector<Child> children_;
  bool started_ = false;
  bool pinned_ = false;                // Whether `cpus_` took effect.
  std::shared_ptr<bool> mems_pinned_;  // The same of `mems_`, which only a chore can know.
  // What was last settled, for these very children.
  std::optional<Placing<CpuSet>> cpus_;
  std::optional<Placing<NodeSet>> mems_;
  std::optional<Rules> rules_;
  std::optional<Placing<CpuSet>> unthrottled_;  // While a throttle holds.
};

}  // namespace qrmd
