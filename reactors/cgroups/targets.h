#pragma once

#include <map>
#include <optional>
#include <vector>

#include "state/throttles.h"

// What the cgroups should hold, worked out without looking at them.

namespace qrmd {

template <class Set>
struct Placing {
  std::map<std::string, Set> named;  // By container.
  std::optional<Set> whole;          // Where the pod owns the grant: all that they have.
  bool uniform = false;              // They all have that, so they need not be told apart.

  // Null for a container that is to be left alone. One that is not known has no name.
  const Set* of(const std::string& container) const {
    if (uniform) return &*whole;
    const auto found = named.find(container);
    return found == named.end() ? nullptr : &found->second;
  }
  bool operator==(const Placing&) const = default;
};

Placing<CpuSet> cpu_placing(const Snapshot& snapshot, const Throttles& throttles, const Pod& pod);
Placing<NodeSet> memory_placing(const Snapshot& snapshot, const Pod& pod);

// Whether the container's CPUs are its own, and no other pod's.
bool sole_owner(const Snapshot& snapshot, const Pod& pod, std::string_view container);

// The burst that Katalyst's enhancements ask for, as a share of each container's quota.
std::optional<double> burst_of(const Pod& pod);

// The headroom of one node for the reclaimed pods that are bound to it, or that of the open nodes
// for those that float. It is divided in proportion to their requests.
template <class Unit>
using Budget = std::map<PodUid, Unit>;

std::vector<Budget<MilliCpu>> cpu_budgets(const Snapshot& snapshot);
std::vector<Budget<Bytes>> memory_budgets(const Snapshot& snapshot);

}  // namespace qrmd
