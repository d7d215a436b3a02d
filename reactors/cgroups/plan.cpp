#include "reactors/cgroups/plan.h"

#include "reactors/cgroups/quotas.h"

namespace qrmd {

std::optional<MilliCpu> Plan::cap(const Cgroup& cgroup) const {
  const auto found = entries.find(cgroup.name);
  return found == entries.end() ? std::nullopt : found->second.cap;
}

bool Plan::idle(const Cgroup& cgroup) const {
  const auto found = entries.find(cgroup.name);
  return found != entries.end() && found->second.idle;
}

std::optional<MilliCpu> Plan::ceiling(const Cgroup& cgroup) const {
  std::optional<MilliCpu> tightest;
  if (entries.empty()) return tightest;
  for (Cgroup above = cgroup; above.name.has_parent_path();) {
    above.name = above.name.parent_path();
    tightest = tighter(tightest, cap(above));
  }
  return tightest;
}

}  // namespace qrmd
