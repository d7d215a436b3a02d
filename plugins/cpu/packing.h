#pragma once

#include <array>

#include "state/tally.h"
#include "state/topology.h"

namespace qrmd {

// Chooses among CPUs that would all do.
struct Packer {
  const Topology& topology;
  const CpuSet& open;        // What nobody holds. A core or L3 outside it is partly taken.
  const CpuCounter& owners;  // Among equals, the CPUs with the fewest owners go first.
  bool spread = false;       // Whether wholly free cores go before partly taken ones.

  // `count` CPUs of the pool, which must have that many: on the fewest NUMA nodes and the nearest,
  // within them in the fewest L3s, then on the fewest cores, and partly taken ones first.
  CpuSet pack(const CpuSet& pool, std::size_t count) const;

  // What `pack` minimises after nodes: L3s, cores, untouched L3s opened, untouched cores split,
  // and CPUs left in the L3s.
  std::array<std::int64_t, 5> waste(const CpuSet& cpus) const;

  std::size_t owners_of(CpuId cpu) const;
};

}  // namespace qrmd
