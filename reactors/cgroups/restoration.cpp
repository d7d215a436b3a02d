#include "reactors/cgroups/restoration.h"

#include <prometheus/registry.h>

#include <algorithm>

#include "reactors/cgroups/cpusets.h"
#include "reactors/cgroups/loan.h"

namespace qrmd {
namespace {

// Parents come first, since on v1 no quota may pass that of its parent.
void repay_all(CgroupFiles& files, const Cgroup& cgroup, int depth) {
  for (const Control* control :
       {&cpu_bandwidth, &idle_class, &hard_limit, &high_limit, &swap_limit}) {
    Loan::repay(files, cgroup, *control);
  }
  if (depth == 1) return;
  for (const Cgroup& child : children_of(cgroup, "cpu")) repay_all(files, child, depth - 1);
}

void unpin_all(CgroupFiles& files, const PodCgroups& cgroups) {
  const std::vector<Cgroup> parents = cgroups.parents();
  for (const Cgroup& parent : parents) {
    for (const Cgroup& child : children_of(parent, "cpuset")) {
      if (std::ranges::count(parents, child.name, &Cgroup::name) == 0) unpin(files, child);
    }
  }
}

}  // namespace

std::expected<void, std::string> restore_cgroups(const PodCgroups& cgroups,
                                                 const CgroupSettings& settings) {
  prometheus::Registry registry;
  Readiness readiness;
  CgroupFiles files{false, registry, readiness};
  // Quotas return first, so that no container is ever without both its pin and its quota.
  for (const Cgroup& tree : cgroups.trees()) repay_all(files, tree, tree_depth);
  if (settings.cpusets) unpin_all(files, cgroups);
  const auto failures = readiness.notes();
  if (failures.empty()) return {};
  return std::unexpected(failures.begin()->second);
}

}  // namespace qrmd
