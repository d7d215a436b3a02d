#pragma once

#include <chrono>
#include <optional>

#include "state/sample.h"
#include "state/snapshot.h"

// The built-in advisor: lends what everything but the reclaimed pods was seen to leave unused.
// Its last word is in the snapshot. From there, or from requests, headroom falls at once and
// rises slowly.

namespace qrmd {

// For so long after its admission a protected pod is still starting, and counts at its request.
constexpr std::chrono::seconds warm_up{60};

// `margin` is the share of each node that is never lent. Absent if the sample has no CPU figures.
std::optional<CpuAdvice> advise_cpu(const Snapshot& snapshot, const Sample& sample, double margin);
MemoryAdvice advise_memory(const Snapshot& snapshot, const Sample& sample, double margin);

}  // namespace qrmd
