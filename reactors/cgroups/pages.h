#pragma once

#include <optional>

#include "reactors/cgroups/chores.h"
#include "reactors/cgroups/files.h"
#include "state/knobs.h"

// Frees and moves a cgroup's pages. All of it may block, and none of it kills.

namespace qrmd {

// All that is charged to the cgroup, page cache included.
std::optional<Bytes> charged_memory(const Cgroup& cgroup);
// The file that makes the kernel reclaim.
std::string_view reclaim_file(const Cgroup& cgroup);

// These go in small steps, and give up once the kernel finds nothing more. v1 knows no amounts, and
// drops all that it can in one.
Chores::Chore reclaiming(CgroupFiles& files, const Cgroup& cgroup, Bytes amount);
Chores::Chore dropping_cache(CgroupFiles& files, const Cgroup& cgroup);
// Frees some of the pages that keep removed descendants alive.
Chores::Chore reclaiming_dying(CgroupFiles& files, const Cgroup& cgroup);

// `cgroups` has those of the balance's containers that were found.
Chores::Chore balancing(CgroupFiles& files, Balance balance, std::map<ContainerId, Cgroup> cgroups);

}  // namespace qrmd
