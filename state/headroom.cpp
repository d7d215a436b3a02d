#include "state/headroom.h"

#include "state/placement.h"
#include "state/spread.h"

namespace qrmd {
namespace {

// Takes the floating pods' requests from the nodes, in proportion to each node's weight.
template <class Unit>
void take_floating(ByNode<Unit>& left, const ByNode<Unit>& weights, Unit requested) {
  for (const auto& [id, share] : spread(requested, weights)) {
    if (left.contains(id)) left[id] -= share;
  }
  for (auto& [id, amount] : left) amount = std::max(amount, Unit{});
}

template <class Unit>
ByNode<Unit> best_figure(const Snapshot& snapshot, std::optional<ByNode<Unit>> Figures::* figure,
                         ByNode<Unit> (*from_requests)(const Snapshot&)) {
  const auto& advised = (*snapshot.advised).*figure;
  const auto& known = advised ? advised : (*snapshot.measured).*figure;
  if (!known) return from_requests(snapshot);
  ByNode<Unit> headroom;
  for (const NumaId id : snapshot.topology().cpu_nodes()) {
    const auto found = known->find(id);
    headroom[id] = found == known->end() ? Unit{} : found->second;
  }
  return headroom;
}

}  // namespace

ByNode<MilliCpu> unrequested_cpu(const Snapshot& snapshot) {
  const CpuSet free = free_cpus(snapshot);
  const CpuSet floating = pool_zone(snapshot, std::nullopt);
  ByNode<MilliCpu> left;
  ByNode<MilliCpu> weights;
  for (const NumaId id : snapshot.topology().cpu_nodes()) {
    const CpuSet& cpus = snapshot.topology().node(id).cpus;
    left[id] = whole_cpus(free.overlap(cpus)) - snapshot.tally(id).shared.requested;
    weights[id] = whole_cpus(floating.overlap(cpus));
  }
  take_floating(left, weights, snapshot.tally().shared_cpu.requested);
  return left;
}

ByNode<Bytes> unrequested_memory(const Snapshot& snapshot) {
  const auto& topology = snapshot.topology();
  ByNode<Bytes> left;
  ByNode<Bytes> weights;
  for (const NumaId id : topology.cpu_nodes()) left[id] = ordinary(free_memory(snapshot, id));
  for (const NumaId id : open_memory_nodes(snapshot)) {
    weights[id] = ordinary(free_memory(snapshot, id));
  }
  take_floating(left, weights, snapshot.tally().shared_memory.requested);
  return left;
}

ByNode<MilliCpu> cpu_headroom(const Snapshot& snapshot) {
  return best_figure(snapshot, &Figures::cpu_headroom, unrequested_cpu);
}

ByNode<Bytes> memory_headroom(const Snapshot& snapshot) {
  return best_figure(snapshot, &Figures::memory_headroom, unrequested_memory);
}

}  // namespace qrmd
