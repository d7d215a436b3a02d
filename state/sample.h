#pragma once

#include <map>
#include <optional>

#include "state/advice.h"

namespace qrmd {

struct NodeMemory {
  Bytes total;
  Bytes free;
  Bytes reclaimable;  // Clean page cache and reclaimable slab. Not tmpfs, nor dirty pages.

  bool operator==(const NodeMemory&) const = default;
};

// What a pod uses on each node. A figure that could not be measured is empty.
struct PodUse {
  ByNode<MilliCpu> cpu;
  ByNode<Bytes> memory;  // Without its clean page cache, which its node counts as reclaimable.
};

// What the machine was seen to use. CPU figures are means since the sample before.
struct Sample {
  Time at;
  std::optional<std::map<CpuId, MilliCpu>> busy;  // Absent where there is no sound baseline.
  ByNode<NodeMemory> memory;
  std::map<PodUid, PodUse> reclaimed;
};

}  // namespace qrmd
