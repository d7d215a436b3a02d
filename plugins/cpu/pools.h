#pragma once

#include "state/snapshot.h"

namespace qrmd {

// Sizes each shared pool to its zone and its pods, and moves as few CPUs as that allows. Pools
// that no advisor has sized divide all that is left of their zone, in proportion to requests.
void settle_pools(Snapshot& proposal);

// `count` CPUs, or as many as can be had: those held first, then candidates. They lie evenly over
// the NUMA nodes, in whole cores where they can.
CpuSet resize_pool(const Topology& topology, const CpuSet& held, const CpuSet& candidates,
                   std::size_t count);

}  // namespace qrmd
