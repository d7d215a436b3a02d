#include "plugins/cpu/packing.h"

#include <algorithm>
#include <tuple>

#include "plugins/node_search.h"

namespace qrmd {
namespace {

// The part of one core that is in the pool.
struct Core {
  CpuId first{};
  std::size_t cache = 0;
  std::int64_t threads = 0;
  std::size_t owners = 0;
  bool untouched = true;
};

// The part of one or more L3s that is in the pool.
struct CacheRoom {
  static constexpr std::int64_t most_threads = 8;

  std::int64_t cpus = 0;
  std::int64_t untouched = 0;
  std::array<std::int64_t, most_threads + 1> cores_with{};  // By number of threads.

  void add(const CacheRoom& other, std::int64_t sign) {
    cpus += sign * other.cpus;
    untouched += sign * other.untouched;
    for (std::size_t threads = 0; threads < cores_with.size(); ++threads) {
      cores_with[threads] += sign * other.cores_with[threads];
    }
  }

  auto waste(std::int64_t count) const {
    std::int64_t cores = 0;
    bool splits = false;
    for (std::int64_t threads = most_threads; threads > 0 && count > 0; --threads) {
      const auto there = cores_with[static_cast<std::size_t>(threads)];
      const auto taken = std::min(there, count / threads);
      cores += taken;
      count -= taken * threads;
      if (count > 0 && taken < there) {
        splits = cores_with[static_cast<std::size_t>(count)] == 0;
        ++cores;
        break;
      }
    }
    return std::tuple{cores, untouched, splits, cpus};
  }
};

std::vector<Core> cores_in(const Packer& packer, const CpuSet& pool) {
  std::vector<Core> cores;
  cores.reserve(pool.size());
  const bool owned = pool.meets(packer.owners.at_least(1));
  for (const CpuId cpu : pool) {
    Core core{.first = cpu, .cache = packer.topology.cache_index(cpu)};
    bool seen = false;
    for (const CpuId sibling : packer.topology.siblings(cpu)) {
      core.untouched = core.untouched && packer.open.contains(sibling);
      if (!pool.contains(sibling)) continue;
      seen = sibling < cpu;
      if (seen) break;
      ++core.threads;
      if (owned) core.owners += packer.owners_of(sibling);
    }
    if (!seen) cores.push_back(core);
  }
  return cores;
}

// Drops the cores outside the fewest L3s that hold `count`, and of those the least wasteful.
void keep_best_caches(const Packer& packer, std::vector<Core>& cores, std::int64_t count) {
  if (!std::ranges::is_sorted(cores, {}, &Core::cache))
    std::ranges::stable_sort(cores, {}, &Core::cache);
  std::vector<std::pair<std::size_t, CacheRoom>> rooms;
  rooms.reserve(packer.topology.cache_count());
  for (const auto& core : cores) {
    if (rooms.empty() || rooms.back().first != core.cache) {
      const bool untouched = packer.open.contains(packer.topology.cache(core.first));
      rooms.emplace_back(core.cache, CacheRoom{.untouched = untouched ? 1 : 0});
    }
    auto& room = rooms.back().second;
    room.cpus += core.threads;
    ++room.cores_with[static_cast<std::size_t>(std::min(core.threads, CacheRoom::most_threads))];
  }

  // The largest L3s show how few will do. Swapping them one by one finds tighter ones.
  std::ranges::stable_sort(rooms, std::greater{},
                           [](const auto& room) { return room.second.cpus; });
  CacheRoom chosen;
  std::size_t used = 0;
  while (chosen.cpus < count) chosen.add(rooms[used++].second, 1);
  for (bool improved = true; std::exchange(improved, false);) {
    for (std::size_t in = 0; in < used; ++in) {
      for (std::size_t out = used; out < rooms.size(); ++out) {
        CacheRoom swapped = chosen;
        swapped.add(rooms[in].second, -1);
        swapped.add(rooms[out].second, 1);
        if (swapped.cpus < count || swapped.waste(count) >= chosen.waste(count)) continue;
        chosen = swapped;
        std::swap(rooms[in], rooms[out]);
        improved = true;
      }
    }
  }
  std::vector<bool> kept(packer.topology.cache_count());
  for (const auto& [cache, room] : std::span{rooms}.first(used)) kept[cache] = true;
  std::erase_if(cores, [&](const Core& core) { return !kept[core.cache]; });
}

CpuSet pack_within_nodes(const Packer& packer, const CpuSet& pool, std::size_t wanted) {
  auto count = static_cast<std::int64_t>(wanted);
  auto cores = cores_in(packer, pool);
  keep_best_caches(packer, cores, count);
  const auto tie_break = [&](const Core& core) {
    return std::tuple{core.owners, core.untouched != packer.spread, core.cache, core.first};
  };
  const auto order = [&](const Core& core) { return std::pair{-core.threads, tie_break(core)}; };
  if (!std::ranges::is_sorted(cores, {}, order)) std::ranges::sort(cores, {}, order);

  CpuSet cpus;
  auto next = cores.begin();
  for (; count > 0 && next->threads <= count; ++next) {
    for (const CpuId cpu : packer.topology.siblings(next->first)) {
      if (pool.contains(cpu)) cpus.insert(cpu);
    }
    count -= next->threads;
  }
  if (count == 0) return cpus;

  // The rest comes from the smallest core that holds it.
  const auto last = std::ranges::min_element(next, cores.end(), {}, [&](const Core& core) {
    return std::tuple{core.threads < count, core.threads, tie_break(core)};
  });
  const auto siblings = packer.topology.siblings(last->first);
  std::vector<CpuId> threads{siblings.begin(), siblings.end()};
  std::ranges::sort(threads, {}, [&](CpuId cpu) {
    return std::tuple{!pool.contains(cpu), packer.owners_of(cpu), cpu};
  });
  for (const CpuId cpu : std::span{threads}.first(static_cast<std::size_t>(count))) {
    cpus.insert(cpu);
  }
  return cpus;
}

}  // namespace

std::size_t Packer::owners_of(CpuId cpu) const {
  std::size_t count = 0;
  while (owners.at_least(count + 1).contains(cpu)) ++count;
  return count;
}

CpuSet Packer::pack(const CpuSet& pool, std::size_t count) const {
  if (count == 0 || count == pool.size()) return count == 0 ? CpuSet{} : pool;
  if (topology.node(topology.node_of(pool.front())).cpus.contains(pool)) {
    return pack_within_nodes(*this, pool, count);
  }
  std::vector<std::int64_t> rooms;
  rooms.reserve(topology.nodes().size());
  for (const auto& node : topology.nodes()) {
    rooms.push_back(static_cast<std::int64_t>(node.cpus.overlap(pool)));
  }
  const auto room = [&](NumaId id) { return rooms[topology.position(id)]; };
  const auto fits = [&](const NodeSet& nodes) {
    std::int64_t sum = 0;
    for (const NumaId id : nodes) sum += room(id);
    return std::cmp_greater_equal(sum, count);
  };

  const auto sets = find_node_sets(
      topology,
      {.eligible = topology.nodes_of(pool), .fits = fits, .room = room, .narrowest_only = true});
  if (sets.size() == 1) return pack_within_nodes(*this, pool & topology.cpus_of(sets[0]), count);
  CpuSet best;
  std::pair<int, std::array<std::int64_t, 5>> lowest;
  for (const auto& nodes : sets) {
    const int span = topology.span(nodes);
    if (!best.empty() && span > lowest.first) continue;
    const CpuSet cpus = pack_within_nodes(*this, pool & topology.cpus_of(nodes), count);
    if (const std::pair rank{span, waste(cpus)}; best.empty() || rank < lowest) {
      best = cpus;
      lowest = rank;
    }
  }
  return best;
}

std::array<std::int64_t, 5> Packer::waste(const CpuSet& cpus) const {
  std::array<std::int64_t, 5> waste{};
  auto& [caches, cores, opened, split, left] = waste;
  CpuSet seen;
  for (const auto& core : cores_in(*this, cpus)) {
    ++cores;
    if (core.untouched && std::cmp_less(core.threads, topology.siblings(core.first).size())) {
      ++split;
    }
    if (seen.contains(core.first)) continue;
    const CpuSet& cache = topology.cache(core.first);
    seen |= cache;
    ++caches;
    if (open.contains(cache)) ++opened;
  }
  left = static_cast<std::int64_t>(seen.overlap(open - cpus));
  return waste;
}

}  // namespace qrmd
