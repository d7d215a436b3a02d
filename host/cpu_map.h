#pragma once

#include <string>

#include "state/snapshot.h"

namespace qrmd {

// For people, in 80 columns: who owns each CPU, by socket, NUMA node and L3, and then where each
// container runs.
std::string draw_cpu_map(const Snapshot& snapshot);

// In the order of their admission. The pointers are good for as long as the snapshot is.
std::vector<const Pod*> pods_by_age(const Snapshot& snapshot);

}  // namespace qrmd
