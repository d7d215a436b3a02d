#include "plugins/advisor/built_in.h"

#include <algorithm>

#include "state/headroom.h"
#include "state/placement.h"
#include "state/spread.h"

namespace qrmd {
namespace {

// Figures move in these steps, so that noise does not change the ledger.
constexpr MilliCpu cpu_step{100};
constexpr Bytes memory_step = mib(16);

template <class Unit>
Unit round_down(Unit amount, Unit step) {
  return step * (std::max(amount, Unit{}).value / step.value);
}

template <class Unit>
Unit part_of(Unit amount, double share) {
  return Unit{static_cast<std::int64_t>(share * static_cast<double>(amount.value))};
}

// Each sample closes a quarter of the way up to what is unused, or all the way down.
template <class Unit>
ByNode<Unit> follow(ByNode<Unit> headroom, ByNode<Unit> unused, Unit step) {
  for (auto& [id, amount] : headroom) {
    const Unit rise = std::max(step, part_of(unused[id] - amount, 0.25));
    amount = round_down(std::min(unused[id], amount + rise), step);
  }
  return headroom;
}

void for_each_starting(const Snapshot& snapshot, const Sample& sample,
                       const std::function<void(const Pod&)>& visit) {
  snapshot.pods().for_each([&](const Pod& pod) {
    // The clock may have been set back since.
    const bool starting = std::chrono::abs(sample.at - pod.admitted) < warm_up;
    if (starting && pod.rules().qos != QosClass::reclaimed) visit(pod);
  });
}

// The part of starting pods' requests that falls on the lent CPUs.
ByNode<MilliCpu> starting_cpu(const Snapshot& snapshot, const Sample& sample, const CpuSet& lent) {
  ByNode<MilliCpu> sum;
  for_each_starting(snapshot, sample, [&](const Pod& pod) {
    for (const auto& grant : pod.cpu) {
      const CpuSet cpus = cpus_of(snapshot, pod, grant.owner).value_or(CpuSet{});
      const CpuSet shared = cpus & lent;
      for (const NumaId id : snapshot.topology().nodes_of(shared)) {
        const auto there = static_cast<double>(shared.overlap(snapshot.topology().node(id).cpus));
        sum[id] += part_of(grant.request, there / static_cast<double>(cpus.size()));
      }
    }
  });
  return sum;
}

ByNode<Bytes> starting_memory(const Snapshot& snapshot, const Sample& sample) {
  ByNode<Bytes> sum;
  for_each_starting(snapshot, sample, [&](const Pod& pod) {
    for (const auto& grant : pod.memory) {
      ByNode<Bytes> weights;
      for (const NumaId id : mems_of(snapshot, pod, grant.owner).value_or(NodeSet{})) {
        weights[id] = ordinary(snapshot.machine().allocatable(id));
      }
      add(sum, spread(ordinary(grant.request), weights));
    }
  });
  return sum;
}

template <class Unit>
ByNode<Unit> reclaimed_use(const Sample& sample, ByNode<Unit> PodUse::* figure) {
  ByNode<Unit> sum;
  for (const auto& [uid, use] : sample.reclaimed) add(sum, use.*figure);
  return sum;
}

}  // namespace

std::optional<CpuAdvice> advise_cpu(const Snapshot& snapshot, const Sample& sample, double margin) {
  if (!sample.busy) return std::nullopt;
  const CpuSet lent = reclaim_cpus(snapshot);
  auto reclaimed = reclaimed_use(sample, &PodUse::cpu);
  auto starting = starting_cpu(snapshot, sample, lent);

  ByNode<MilliCpu> unused;
  for (const NumaId id : snapshot.topology().cpu_nodes()) {
    const CpuSet cpus = lent & snapshot.topology().node(id).cpus;
    MilliCpu busy;
    for (const CpuId cpu : cpus) {
      // A CPU with no figure has gone offline.
      const auto found = sample.busy->find(cpu);
      busy += found == sample.busy->end() ? whole_cpus(1) : found->second;
    }
    const MilliCpu all = whole_cpus(cpus.size());
    const MilliCpu used = std::max(busy - reclaimed[id], MilliCpu{});
    unused[id] = all - part_of(all, margin) - used - starting[id];
  }
  const auto& last = snapshot.measured->cpu_headroom;
  return CpuAdvice{.from = Advisor::built_in,
                   .headroom = follow(last ? *last : unrequested_cpu(snapshot), unused, cpu_step)};
}

MemoryAdvice advise_memory(const Snapshot& snapshot, const Sample& sample, double margin) {
  const CpuSet lent = reclaim_cpus(snapshot);
  auto reclaimed = reclaimed_use(sample, &PodUse::memory);
  auto starting = starting_memory(snapshot, sample);

  ByNode<Bytes> obtainable;
  ByNode<Bytes> unused;
  for (const auto& [id, memory] : sample.memory) {
    const Bytes spare = std::min(memory.free + memory.reclaimable + reclaimed[id], memory.total);
    obtainable[id] = round_down(spare, memory_step);
    const bool closed =
        snapshot.tally(id).memory_exclusive > 0 && !lent.meets(snapshot.topology().node(id).cpus);
    if (closed) continue;
    const Bytes allocatable = ordinary(snapshot.machine().allocatable(id));
    unused[id] = std::min(spare, allocatable) - part_of(allocatable, margin) - starting[id];
  }
  const auto& last = snapshot.measured->memory_headroom;
  return {.from = Advisor::built_in,
          .headroom = follow(last ? *last : unrequested_memory(snapshot), unused, memory_step),
          .obtainable = std::move(obtainable)};
}

}  // namespace qrmd
