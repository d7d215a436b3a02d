#pragma once

#include "reactors/cgroups/memory_limits.h"
#include "reactors/cgroups/pod_tree.h"

namespace qrmd {

using PodTrees = std::map<PodUid, std::shared_ptr<PodTree>>;

// Lays the budgets, the idle class and the ledger's memory limits on the cgroups that exist. A
// reclaimed pod's share goes on its node's parent cgroup if it runs under that, else on its own.
void add_ledger(Plan& plan, MemoryWishes& wishes, const PodTrees& trees, const PodCgroups& cgroups);

}  // namespace qrmd
