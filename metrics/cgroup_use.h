#pragma once

#include <chrono>
#include <optional>

#include "metrics/pod_cgroups.h"
#include "state/advice.h"

// What a cgroup uses, with its descendants. Each answer is absent if the cgroup has gone or lacks
// the controller.

namespace qrmd {

struct CpuTime {
  std::chrono::microseconds used{};
  std::uint64_t inode = 0;  // Tells a cgroup from a later one of the same name.
};

std::optional<CpuTime> cpu_time(const Cgroup& cgroup);

// The memory that the kernel cannot simply drop. v1 does not say where its kernel memory is, so
// that is left out there.
std::optional<ByNode<Bytes>> used_memory(const Cgroup& cgroup);

}  // namespace qrmd
