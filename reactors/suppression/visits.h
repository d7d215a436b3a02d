#pragma once

#include "state/id_set.h"

namespace qrmd {

// Runs this thread on each CPU for a moment, and returns how many its cpuset let it reach. It then
// has the affinity of the process's main thread, which follows that cpuset as it changes.
std::size_t visit_cpus(const CpuSet& cpus);

}  // namespace qrmd
