#pragma once

#include "state/intent.h"

// What follows from a pod's rules.

namespace qrmd {

constexpr bool spreads(CoreUse use) {
  return use == CoreUse::spread_preferred || use == CoreUse::spread_only;
}

// Whether the pod is refused where it cannot have its way.
constexpr bool insists(CoreUse use) {
  return use == CoreUse::whole_only || use == CoreUse::spread_only;
}
constexpr bool insists(TopologyPolicy policy) {
  return policy == TopologyPolicy::restricted || policy == TopologyPolicy::single_numa_node;
}

// The rules of a pod that is given nothing but the default pool.
inline Rules plain_rules(const Rules& rules) {
  return {.topology_policy = rules.topology_policy, .topology_scope = rules.topology_scope};
}

}  // namespace qrmd
