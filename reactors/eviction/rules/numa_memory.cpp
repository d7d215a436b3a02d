#include "reactors/eviction/rules/rules.h"
#include "reactors/eviction/shortage.h"

namespace qrmd::eviction {

// A full node harms only the pods that are bound to it: the others spill over to its neighbours.
void numa_memory(Hearing& hearing) {
  for (const Zone& zone : hearing.view().zones) {
    if (zone.kind != Zone::Kind::bound_nodes) continue;
    relieve(hearing, Rule::numa_memory, zone, fmt::format("NUMA node {}", zone.nodes));
  }
}

}  // namespace qrmd::eviction
