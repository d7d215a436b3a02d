#pragma once

#include <optional>
#include <vector>

#include "reactors/cgroups/files.h"

namespace qrmd {

// One half of a pod's cpusets: CPUs, or memory nodes.
template <class Set>
struct Pins {
  Cgroup pod;
  std::optional<Set> whole;  // What all its containers lie within, now and later.
  std::vector<std::pair<Cgroup, Set>> containers;
};

enum class Pinned : std::uint8_t { already, now, no };

// Never writes an empty set. The kernel moves the pages of a container whose nodes change, which
// can take seconds.
template <class Set>
Pinned settle_pins(CgroupFiles& files, const Pins<Set>& pins);

// Gives the pod and its containers all the CPUs and memory nodes of the pod's parent.
void unpin(CgroupFiles& files, const Cgroup& pod);

}  // namespace qrmd
