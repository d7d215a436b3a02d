#pragma once

#include <expected>
#include <string>

#include "metrics/pod_cgroups.h"
#include "reactors/cgroups/settings.h"

namespace qrmd {

// Gives every cgroup of the pods' tree its own quota, weight and limits again, and unpins every pod
// if cpusets are qrmd's to write. It needs no ledger, and no writer may be running. It goes on
// after a failure, and returns the first.
std::expected<void, std::string> restore_cgroups(const PodCgroups& cgroups,
                                                 const CgroupSettings& settings);

}  // namespace qrmd
