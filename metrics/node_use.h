#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <string>

#include "state/sample.h"

// What the whole machine uses. `root` is the folder that holds proc/ and sys/.

namespace qrmd {

// Clock ticks since boot. Time stolen by a hypervisor is busy, since no pod can have it.
struct CpuTicks {
  std::int64_t busy = 0;
  std::int64_t idle = 0;
};

std::expected<std::map<CpuId, CpuTicks>, std::string> cpu_ticks(const std::filesystem::path& root);

std::expected<ByNode<NodeMemory>, std::string> node_memory(const std::filesystem::path& root,
                                                           const NodeSet& nodes);

}  // namespace qrmd
