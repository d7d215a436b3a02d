#include "state/machine.h"

namespace qrmd {
namespace {

// Whole GiB are shared out as Katalyst does it, in whole GiB, so that the same pods fit.
Bytes reserved_on_each(Bytes reserved, std::size_t nodes) {
  const Bytes step = reserved.value % gib(1).value == 0 ? gib(1) : Bytes{1};
  const auto count = static_cast<std::int64_t>(nodes);
  return step * ((reserved.value / step.value + count - 1) / count);
}

}  // namespace

std::expected<std::shared_ptr<const Machine>, std::string> Machine::make(Topology topology,
                                                                         Settings settings) {
  for (const auto& [what, cpus] :
       {std::pair{"reserved", settings.reserved_cpus}, std::pair{"system", settings.system_cpus}}) {
    if (!topology.cpus().contains(cpus)) {
      return std::unexpected(fmt::format("{} CPUs {} are not on this machine, which has {}", what,
                                         cpus - topology.cpus(), topology.cpus()));
    }
  }
  CpuSet usable = topology.cpus() - settings.reserved_cpus;
  if (settings.system_cpus_exclusive) usable -= settings.system_cpus;
  if (usable.empty()) return std::unexpected("the reserved and system CPUs leave none for pods");

  const Bytes reserved = reserved_on_each(settings.reserved_memory, topology.home_nodes().size());
  std::vector<Pages> memory;
  Bytes left;
  for (const auto& node : topology.nodes()) {
    Bytes& bytes = memory.emplace_back(node.memory)[ordinary_pages];
    if (!topology.home_nodes().contains(node.id)) continue;
    bytes = std::max(Bytes{}, bytes - reserved);
    left += bytes;
  }
  if (left.value == 0 && reserved.value > 0) {
    return std::unexpected(
        fmt::format("reserving {} of memory on each NUMA node leaves none for pods", reserved));
  }
  return std::make_shared<const Machine>(
      Machine{std::move(topology), std::move(settings), usable, std::move(memory)});
}

}  // namespace qrmd
