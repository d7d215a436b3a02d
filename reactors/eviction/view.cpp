#include "reactors/eviction/view.h"

namespace qrmd::eviction {

Bytes Candidate::memory_on(const NodeSet& nodes) const {
  Bytes sum;
  for (const auto& [id, used] : memory) {
    if (nodes.contains(id)) sum += used;
  }
  return sum;
}

MilliCpu cpu_supply(const std::map<CpuId, MilliCpu>& busy, const Group& pods) {
  CpuSet cpus;
  MilliCpu used;
  double allowed = 0;
  for (const Candidate* pod : pods) {
    cpus |= pod->cpus;
    used += pod->cpu_use;
    allowed = std::max(allowed, pod->suppression ? 1 - pod->suppression->level : 1);
  }
  MilliCpu idle;
  for (const auto& [cpu, taken] : busy) {
    if (cpus.contains(cpu)) idle += whole_cpus(1) - taken;
  }
  return used + MilliCpu{static_cast<std::int64_t>(allowed * static_cast<double>(idle.value))};
}

}  // namespace qrmd::eviction
