#pragma once

#include "state/snapshot.h"

// What the reclaimed pods of each node with CPUs may request in all, those already there included.

namespace qrmd {

// The external advisor's figure, else the built-in advisor's, else the one from requests.
ByNode<MilliCpu> cpu_headroom(const Snapshot& snapshot);
ByNode<Bytes> memory_headroom(const Snapshot& snapshot);

// What is left if every protected pod uses all that it requests.
ByNode<MilliCpu> unrequested_cpu(const Snapshot& snapshot);
ByNode<Bytes> unrequested_memory(const Snapshot& snapshot);

}  // namespace qrmd
