#include "plugins/cpu/pools.h"

#include <algorithm>
#include <numeric>

#include "plugins/cpu/allocator.h"
#include "state/placement.h"

namespace qrmd {
namespace {

struct Tenant {
  Pool* pool;
  std::size_t size;  // At first the least that it should have.
};

std::size_t least_size(const Pool& pool, MilliCpu requested) {
  if (!pool.advised) return std::max<std::size_t>(ceil_cpus(requested), 1);
  const MilliCpu since = std::max(MilliCpu{}, requested - pool.advised->requested);
  return std::max<std::size_t>(pool.advised->cpus + ceil_cpus(since), 1);
}

std::size_t total_size(std::span<const Tenant> tenants) {
  return std::transform_reduce(tenants.begin(), tenants.end(), std::size_t{0}, std::plus{},
                               std::mem_fn(&Tenant::size));
}

// Scales the sizes to add up to `total`. Each keeps at least `least`.
void scale(std::span<Tenant> tenants, std::size_t total, std::size_t least) {
  std::size_t weight = total_size(tenants) - least * tenants.size();
  std::size_t left = total - least * tenants.size();
  for (auto& tenant : tenants) {
    const std::size_t own = tenant.size - least;
    const std::size_t share = own == 0 ? 0 : (left * own + weight / 2) / weight;
    tenant.size = least + share;
    left -= share;
    weight -= own;
  }
}

void divide(const Topology& topology, const CpuSet& zone, std::vector<Tenant>& tenants,
            const CpuSet& lent_out) {
  const auto as_advised = [&](const Tenant& tenant) {
    const Pool& pool = *tenant.pool;
    return pool.advised && zone.contains(pool.cpus) && pool.cpus.size() == tenant.size;
  };
  if (std::ranges::all_of(tenants, as_advised)) return;
  const std::size_t room = zone.size();
  if (tenants.size() > room || (tenants.size() == 1 && !tenants.front().pool->advised)) {
    for (auto& tenant : tenants) tenant.pool->cpus = zone;
    return;
  }

  const std::span unadvised{std::ranges::stable_partition(
      tenants, [](const Tenant& tenant) { return tenant.pool->advised.has_value(); })};
  if (const auto need = total_size(tenants); need > room) {
    scale(tenants, room, 1);
  } else if (!unadvised.empty()) {
    scale(unadvised, room - need + total_size(unadvised), 0);
  }

  CpuSet unused = zone;
  for (auto& [pool, size] : tenants) {
    pool->cpus = resize_pool(topology, pool->cpus & unused, {}, size);
    unused -= pool->cpus;
  }
  for (auto& [pool, size] : tenants) {
    pool->cpus = resize_pool(topology, pool->cpus, unused - lent_out, size);
    pool->cpus = resize_pool(topology, pool->cpus, unused, size);
    unused -= pool->cpus;
  }
}

CpuSet advised_cpus(const Pools& pools) {
  CpuSet cpus;
  for (const auto& [id, pool] : pools.shared) {
    if (pool.advised) cpus |= pool.cpus;
  }
  return cpus;
}

// Reclaimed pods give way to whoever has been granted their CPUs since the advice.
void settle_layout(const Snapshot& snapshot, Pools& pools) {
  auto& layout = *pools.layout;
  layout.lent &= snapshot.tally().owners.at_least(1) & snapshot.machine().usable;
  layout.reclaim &= lendable_cpus(snapshot) | layout.lent;
  if (!layout.shared_overlaps_reclaimed) {
    layout.reclaim -= advised_cpus(pools) - advised_cpus(*snapshot.pools);
  }
  std::erase_if(layout.moved, [&](const auto& move) {
    const Pod* pod = snapshot.pods().find(move.first.pod);
    const auto pool = pools.shared.find(move.second);
    return pod == nullptr || pool == pools.shared.end() || pool->second.cpus.empty();
  });
}

}  // namespace

CpuSet resize_pool(const Topology& topology, const CpuSet& held, const CpuSet& candidates,
                   std::size_t count) {
  const CpuSet all = held | candidates;
  if (held.size() == count) return held;
  if (all.size() <= count) return all;
  return allocate_evenly(topology, {count, candidates, held}, topology.nodes_of(all),
                         threads_per_core(topology, all))
      ->cpus;
}

void settle_pools(Snapshot& proposal) {
  const auto& loads = proposal.tally().pools;
  const auto& topology = proposal.topology();
  Pools pools = *proposal.pools;
  std::erase_if(pools.shared, [&](const auto& entry) {
    return !entry.second.advised && !loads.contains(entry.first);
  });

  // An advised pool that is nobody's own, such as one to isolate a container, only ever shrinks.
  CpuSet set_aside;
  for (auto& [id, pool] : pools.shared) {
    if (loads.contains(id)) continue;
    pool.cpus &= free_cpus(proposal);
    set_aside |= pool.cpus;
  }
  std::map<std::optional<NumaId>, std::vector<Tenant>> zones;
  for (const auto& [id, load] : loads) {
    Pool& pool = pools.shared[id];
    zones[id.node].push_back({&pool, least_size(pool, load.requested)});
  }
  for (auto& [node, tenants] : zones) {
    CpuSet zone = pool_zone(proposal, node);
    if (zone.size() - zone.overlap(set_aside) >= total_size(tenants)) zone -= set_aside;
    divide(topology, zone, tenants, pools.layout ? pools.layout->reclaim : CpuSet{});
  }

  if (pools.layout) settle_layout(proposal, pools);
  if (pools != *proposal.pools) proposal.pools.edit() = std::move(pools);
}

}  // namespace qrmd
