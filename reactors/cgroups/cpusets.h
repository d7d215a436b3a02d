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

// Returns whether they took effect. `held` says that these very pins did before, so that any write
// now counts as drift. It never writes an empty set. The kernel moves the pages of a container
// whose nodes change, which can take seconds.
template <class Set>
bool settle_pins(CgroupFiles& files, const Pins<Set>& pins, bool held = false);

// Gives the pod and its containers all the CPUs and memory nodes of the pod's parent.
void unpin(CgroupFiles& files, const Cgroup& pod);

}  // namespace qrmd
