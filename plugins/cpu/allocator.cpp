#include "plugins/cpu/allocator.h"

#include <algorithm>
#include <tuple>

#include "plugins/cpu/packing.h"
#include "plugins/level.h"

namespace qrmd {
namespace {

// Outweighs any number of CPUs that have other owners.
constexpr std::int64_t wish_given_up = 1 << 20;

// The node with CPUs of the pool that is next in line for one that holds these.
NumaId nearest_node(const Topology& topology, const CpuSet& held, const CpuSet& pool) {
  const NodeSet home = topology.nodes_of(held);
  return std::ranges::min(topology.nodes_of(pool), {}, [&](NumaId id) {
    int distance = 0;
    for (const NumaId from : home) distance += topology.distance(from, id);
    return std::tuple{topology.sockets_spanned(home | NodeSet{id}), distance,
                      -static_cast<int>(topology.node(id).cpus.overlap(pool))};
  });
}

// Adds CPUs of the pool until there are `count`. The pool must have enough.
CpuSet grow(const Packer& packer, CpuSet held, CpuSet pool, const CpuSet& prefer,
            std::size_t count) {
  const auto& topology = packer.topology;
  pool -= held;
  if (held.empty()) {
    const CpuSet best = packer.pack(pool, count);
    if (pool.overlap(prefer) < count) return best;
    // Preferred CPUs are not worth a worse placement.
    const CpuSet reused = packer.pack(pool & prefer, count);
    const auto spread = [&](const CpuSet& cpus) {
      const auto waste = packer.waste(cpus);
      return std::tuple{topology.nodes_of(cpus).size(), waste[0], waste[1]};
    };
    return spread(reused) <= spread(best) ? reused : best;
  }
  while (held.size() < count) {
    CpuSet near = pool & prefer;
    const CpuSet among = near.empty() ? pool : near;
    near = among & topology.cores_of(held);
    if (near.empty()) near = among & topology.caches_of(held);
    if (near.empty()) near = among & topology.cpus_of(topology.nodes_of(held));
    if (near.empty()) near = among & topology.node(nearest_node(topology, held, among)).cpus;
    const CpuSet taken = packer.pack(near, std::min(near.size(), count - held.size()));
    held |= taken;
    pool -= taken;
  }
  return held;
}

// The least used thread of each core of the pool that has no CPU in `held`.
CpuSet first_threads(const Packer& packer, const CpuSet& pool, const CpuSet& held) {
  CpuSet threads;
  for (const CpuId cpu : pool - packer.topology.cores_of(held)) {
    threads.insert(std::ranges::min(packer.topology.siblings(cpu), {}, [&](CpuId sibling) {
      return std::pair{!pool.contains(sibling), packer.owners_of(sibling)};
    }));
  }
  return threads;
}

// The candidates that the core use would take.
CpuSet in_style(const Packer& packer, CoreUse use, const CpuSet& keep, const CpuSet& candidates) {
  if (spreads(use)) return first_threads(packer, candidates, keep);
  if (use == CoreUse::packed) return candidates - keep;
  return packer.topology.whole_cores(candidates | keep) - keep;
}

// Grows in just the way that the core use asks.
std::optional<CpuSet> grow_in_style(const Packer& packer, const Demand& demand, const CpuSet& keep,
                                    const CpuSet& candidates) {
  const CpuSet pool = in_style(packer, demand.core_use, keep, candidates);
  if (keep.size() + pool.size() < demand.count) return std::nullopt;
  const CpuSet cpus = grow(packer, keep, pool, demand.prefer, demand.count);
  if (demand.core_use == CoreUse::whole_only &&
      !packer.topology.whole_cores(cpus).contains(cpus - keep)) {
    return std::nullopt;
  }
  return cpus;
}

// Takes all that the core use would, and then whatever is left.
std::optional<CpuSet> grow_anyhow(const Packer& packer, const Demand& demand, const CpuSet& keep,
                                  const CpuSet& candidates) {
  if (keep.size() + candidates.size() < demand.count) return std::nullopt;
  const CpuSet styled = keep | in_style(packer, demand.core_use, keep, candidates);
  return grow(packer, styled.size() <= demand.count ? styled : keep, candidates, demand.prefer,
              demand.count);
}

// Uses up the candidates with the fewest owners before it turns to those with one more.
template <class Attempt>
std::optional<CpuSet> least_used_first(const Packer& packer, const Demand& demand,
                                       const CpuSet& candidates, Attempt attempt) {
  CpuSet held = demand.keep;
  for (std::size_t too_many = 1;; ++too_many) {
    const CpuSet busy = (packer.owners.at_least(too_many) & candidates) - demand.prefer;
    const CpuSet quiet = candidates - busy - held;
    auto cpus = attempt(packer, demand, held, quiet);
    if (cpus || busy.empty()) return cpus;
    const CpuSet all = held | in_style(packer, demand.core_use, held, quiet);
    if (all.size() < demand.count) held = all;
  }
}

CpuSet shrink(const Packer& packer, const Demand& demand) {
  const CpuSet original = demand.original & demand.keep;
  const bool keeps_original = original.size() <= demand.count;
  const CpuSet start = keeps_original ? original : CpuSet{};
  const CpuSet candidates = keeps_original ? demand.keep - original : original;
  const Demand within{.count = demand.count, .core_use = demand.core_use};
  const auto styled = grow_in_style(packer, within, start, candidates);
  return styled ? *styled : *grow_anyhow(packer, within, start, candidates);
}

}  // namespace

std::optional<Pick> allocate(const Topology& topology, const Demand& demand) {
  static const CpuCounter no_owners;
  const CpuCounter& owners = demand.owners ? *demand.owners : no_owners;
  const CpuSet candidates = demand.candidates - demand.keep;
  const CpuSet open = candidates - owners.at_least(1);
  if (demand.count <= demand.keep.size()) {
    return Pick{shrink({topology, demand.keep, no_owners, spreads(demand.core_use)}, demand)};
  }

  // Gives up the least used CPUs first, then what it would avoid, and the core use last.
  const Packer packer{topology, open, owners, spreads(demand.core_use)};
  std::int64_t compromise = 0;
  for (const auto attempt : {grow_in_style, grow_anyhow}) {
    for (const bool avoiding : {true, false}) {
      const CpuSet allowed = avoiding ? candidates - demand.avoid : candidates;
      if (const auto cpus = least_used_first(packer, demand, allowed, attempt)) {
        for (std::size_t times = 1; owners.at_least(times).meets(*cpus); ++times) {
          compromise +=
              static_cast<std::int64_t>(owners.at_least(times).overlap(*cpus - demand.prefer));
        }
        return Pick{*cpus, compromise};
      }
      compromise += wish_given_up;
    }
    if (insists(demand.core_use)) break;
  }
  return std::nullopt;
}

std::optional<Pick> allocate_evenly(const Topology& topology, const Demand& demand,
                                    const NodeSet& nodes, std::size_t step) {
  const bool grows = demand.count > demand.keep.size();
  const CpuSet offered = grows ? demand.candidates | demand.keep : demand.keep;
  std::vector<Bounds> bounds;
  std::size_t most = 0;
  for (const NumaId id : nodes) {
    const CpuSet& there = topology.node(id).cpus;
    const auto kept = grows ? demand.keep.overlap(there) : 0;
    const auto use = grows ? demand.core_use : CoreUse::packed;
    const auto room = std::max(kept, usable_count(topology, offered & there, use));
    bounds.push_back({static_cast<std::int64_t>(kept), static_cast<std::int64_t>(room)});
    most += room;
  }
  if (most < demand.count) return std::nullopt;

  const auto shares =
      level(static_cast<std::int64_t>(demand.count), bounds, static_cast<std::int64_t>(step));
  Pick all;
  for (auto share = shares.begin(); const NumaId id : nodes) {
    Demand part = demand;
    part.count = static_cast<std::size_t>(*share++);
    part.candidates &= topology.node(id).cpus;
    part.keep &= topology.node(id).cpus;
    const auto pick = allocate(topology, part);
    if (!pick) return std::nullopt;
    all.cpus |= pick->cpus;
    all.compromise += pick->compromise;
  }
  return all;
}

std::size_t usable_count(const Topology& topology, const CpuSet& cpus, CoreUse core_use) {
  if (core_use == CoreUse::whole_only) return topology.whole_cores(cpus).size();
  if (core_use != CoreUse::spread_only) return cpus.size();
  CpuSet cores;
  for (const CpuId cpu : cpus) cores.insert(topology.siblings(cpu).front());
  return cores.size();
}

std::size_t threads_per_core(const Topology& topology, const CpuSet& cpus) {
  std::size_t most = 1;
  for (const CpuId cpu : cpus) most = std::max(most, topology.siblings(cpu).size());
  return most;
}

}  // namespace qrmd
