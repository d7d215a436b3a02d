#pragma once

#include "metrics/pod_cgroups.h"
#include "reactors/eviction/view.h"

// How cgroups stand against their own memory limits.

namespace qrmd::eviction {

// The room under the limit of the cgroup that holds all pods. Absent if it has none.
std::optional<Zone> read_pods_limit(const Cgroup& tree);

// Looks at each pod's cgroup, its containers' and its parent. Only v2 has memory.high.
std::vector<Overdraft> read_overdrafts(const std::map<PodUid, Cgroup>& pods);

}  // namespace qrmd::eviction
