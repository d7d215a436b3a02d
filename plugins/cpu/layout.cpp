#include "plugins/cpu/layout.h"

#include <algorithm>
#include <charconv>

#include "plugins/cpu/pools.h"
#include "state/placement.h"

namespace qrmd {
namespace {

bool serves(const Block& block, std::string_view pool) {
  return std::ranges::find(block.pools, pool) != block.pools.end();
}

bool only_reclaimed(const Block& block) {
  return block.pools.size() == 1 && block.pools.front() == reclaim_pool;
}

PoolId pool_named(std::string_view name) {
  constexpr std::string_view mark = "-NUMA";
  if (const auto at = name.rfind(mark); at != std::string_view::npos) {
    std::uint16_t node = 0;
    std::from_chars(name.begin() + at + mark.size(), name.end(), node);
    PoolId id{std::string{name.substr(0, at)}, static_cast<NumaId>(node)};
    if (to_string(id) == name) return id;
  }
  return {std::string{name}};
}

std::string describe(const ContainerId& id) {
  return fmt::format("container {} of pod {}", quote(id.name), quote(id.pod.text));
}

Result<> check_blocks(const Snapshot& snapshot, const Layout& layout) {
  const auto& nodes = snapshot.topology().node_ids();
  const auto reserved = snapshot.settings().reserved_cpus.size();
  std::size_t reserve_blocks = 0;
  for (const auto& block : layout.blocks) {
    if (block.node && !nodes.contains(*block.node)) {
      return refuse(Cause::invalid, "a block is on node {}, which is not here", *block.node);
    }
    for (const auto& name : block.pools) {
      if (const auto node = pool_named(name).node; node && block.node != node) {
        return refuse(Cause::invalid, "pool {} has a block that is not on its node", quote(name));
      }
    }
    if (!block.containers.empty() && !block.pools.empty() && !only_reclaimed(block)) {
      return refuse(Cause::invalid, "{} may share its CPUs only with the reclaim pool",
                    describe(block.containers.front()));
    }
    if (!serves(block, reserve_pool)) continue;
    if (++reserve_blocks > 1 || block.node || block.cpus != reserved || block.pools.size() > 1) {
      return refuse(Cause::invalid, "the reserve pool must be one block of its {} CPUs", reserved);
    }
  }
  if (reserve_blocks > 0 || reserved == 0) return {};
  return refuse(Cause::invalid, "the reserve pool is missing");
}

// Each dedicated container must be listed at its size, and each bound shared one with a pool.
Result<> check_containers(const Snapshot& snapshot, const Layout& layout) {
  std::map<ContainerId, std::size_t> sizes;
  for (const auto& block : layout.blocks) {
    for (const auto& id : block.containers) sizes[id] += block.cpus;
  }
  Result<> verdict;
  snapshot.pods().for_each([&](const Pod& pod) {
    for (const auto& container : pod.containers) {
      const CpuGrant* grant = pod.cpu_grant(container.name);
      if (grant == nullptr || grant->nodes.empty() || grant->qos == QosClass::reclaimed ||
          container.role == Role::init || !container.requests.cpu) {
        continue;
      }
      const ContainerId id{pod.intent.uid, container.name};
      const auto listed = sizes.extract(id);
      if (grant->qos == QosClass::shared ? !layout.members.contains(id) : listed.empty()) {
        verdict = refuse(Cause::stale, "{} is missing", describe(id));
      } else if (const auto size = cpus_of(snapshot, pod, container.name)->size();
                 !listed.empty() && listed.mapped() != size) {
        verdict =
            refuse(Cause::stale, "{} has {} CPUs, not {}", describe(id), size, listed.mapped());
      }
    }
  });
  if (!verdict || sizes.empty()) return verdict;
  return refuse(Cause::stale, "{} has no dedicated CPUs", describe(sizes.begin()->first));
}

// Gives each block of a layout its CPUs.
class BlockPlacer {
 public:
  explicit BlockPlacer(const Snapshot& snapshot)
      : snapshot_(snapshot), topology_(snapshot.topology()), unused_(free_cpus(snapshot)) {
    for (const auto& [id, pool] : snapshot.pools->shared) wanted_ |= pool.cpus;
    if (snapshot.pools->layout) wanted_ |= snapshot.pools->layout->reclaim;
  }

  Result<> lend(const Block& block) {
    const auto& id = block.containers.front();
    CpuSet own = *cpus_of(snapshot_, *snapshot_.pods().find(id.pod), id.name);
    if (block.node) own &= topology_.node(*block.node).cpus;
    own -= layout_.lent | snapshot_.tally().claimed;
    if (own.size() < block.cpus) {
      return refuse(Cause::invalid, "{} has not {} CPUs to lend", describe(id), block.cpus);
    }
    const CpuSet cpus = resize_pool(topology_, own & present(block), own, block.cpus);
    layout_.lent |= cpus;
    layout_.reclaim |= cpus;
    return {};
  }

  // Every block first keeps what it has, so that none grows into CPUs that another would keep.
  Result<> place(const std::vector<const Block*>& blocks) {
    std::vector<CpuSet> kept;
    for (const Block* block : blocks) {
      kept.push_back(resize_pool(topology_, present(*block) & region(*block), {}, block->cpus));
      unused_ -= kept.back();
    }
    for (auto cpus = kept.begin(); const Block* block : blocks) {
      const CpuSet near = region(*block);
      const CpuSet anywhere = only_reclaimed(*block) ? unused_ : floating();
      for (const CpuSet& candidates : {near - wanted_, near, block->node ? near : anywhere}) {
        *cpus = resize_pool(topology_, *cpus, candidates, block->cpus);
      }
      if (cpus->size() < block->cpus) {
        return refuse(Cause::invalid, "pool {} is given {} CPUs{}, but only {} are left for it",
                      quote(block->pools.front()), block->cpus,
                      block->node ? fmt::format(" on node {}", *block->node) : "", cpus->size());
      }
      give(*block, *cpus++);
    }
    return {};
  }

  Result<Pools> finish(const Layout& layout) {
    for (auto& [id, pool] : pools_.shared) {
      const auto load = snapshot_.tally().pools.find(id);
      const bool used = load != snapshot_.tally().pools.end();
      if (used && pool.cpus.empty()) {
        return refuse(Cause::invalid, "pool {} has pods but no CPUs", quote(to_string(id)));
      }
      pool.advised = {pool.cpus.size(), used ? load->second.requested : MilliCpu{}};
    }
    for (const auto& [id, name] : layout.members) {
      if (const auto moved = move(id, name); !moved) return failure(moved);
    }
    for (const auto& [id, pool] : snapshot_.pools->shared) {
      pools_.shared.try_emplace(id, Pool{pool.cpus});
    }
    if (layout_.reclaim.empty()) layout_.reclaim = unused_;
    layout_.shared_overlaps_reclaimed = layout.shared_overlaps_reclaimed;
    pools_.layout = layout_;
    return pools_;
  }

 private:
  // The CPUs that all the block's pools have now.
  CpuSet present(const Block& block) const {
    CpuSet cpus = topology_.cpus();
    for (const auto& name : block.pools) {
      const auto& pools = snapshot_.pools->shared;
      const auto pool = pools.find(pool_named(name));
      const CpuSet other = name == reclaim_pool ? reclaim_cpus(snapshot_) : CpuSet{};
      cpus &= pool == pools.end() ? other : pool->second.cpus;
    }
    return cpus;
  }

  CpuSet floating() const { return unused_ & pool_zone(snapshot_, std::nullopt); }

  // A block that may be anywhere keeps off the nodes of bound pods while it can.
  CpuSet region(const Block& block) const {
    if (block.node) return unused_ & topology_.node(*block.node).cpus;
    CpuSet cpus = floating();
    for (const auto& node : topology_.nodes()) {
      if (snapshot_.tally(node.id).cpu_binders > 0) cpus -= node.cpus;
    }
    return cpus;
  }

  void give(const Block& block, const CpuSet& cpus) {
    unused_ -= cpus;
    for (const auto& name : block.pools) {
      (name == reclaim_pool ? layout_.reclaim : pools_.shared[pool_named(name)].cpus) |= cpus;
    }
  }

  Result<> move(const ContainerId& id, const std::string& name) {
    const Pod* pod = snapshot_.pods().find(id.pod);
    const CpuGrant* grant = pod == nullptr ? nullptr : pod->cpu_grant(id.name);
    if (grant == nullptr || grant->qos != QosClass::shared || name.empty()) return {};
    const PoolId target = pool_named(name);
    if (target == pool_of(pod->rules(), *grant)) return {};
    const auto pool = pools_.shared.find(target);
    if (pool == pools_.shared.end() || pool->second.cpus.empty()) {
      return refuse(Cause::invalid, "{} is sent to pool {}, which has no CPUs", describe(id),
                    quote(name));
    }
    if (!grant->nodes.empty() && !topology_.cpus_of(grant->nodes).contains(pool->second.cpus)) {
      return refuse(Cause::invalid, "{} is bound to node {}, but pool {} is not", describe(id),
                    grant->nodes, quote(name));
    }
    layout_.moved[id] = target;
    return {};
  }

  const Snapshot& snapshot_;
  const Topology& topology_;
  CpuSet unused_;
  CpuSet wanted_;  // By the pools that have them now.
  Pools pools_;
  AdvisedLayout layout_;
};

}  // namespace

Result<Pools> place_layout(const Snapshot& snapshot, const Layout& layout) {
  if (const auto sound = check_blocks(snapshot, layout); !sound) return failure(sound);
  if (const auto current = check_containers(snapshot, layout); !current) return failure(current);

  // Blocks with the least choice go first: those on one node, then those of shared pools.
  BlockPlacer placer{snapshot};
  std::array<std::vector<const Block*>, 3> rounds;
  for (const auto& block : layout.blocks) {
    if (block.pools.empty() || serves(block, reserve_pool)) continue;
    if (block.containers.empty()) {
      const std::size_t anywhere = only_reclaimed(block) ? 2 : 1;
      rounds.at(block.node ? 0 : anywhere).push_back(&block);
    } else if (const auto lent = placer.lend(block); !lent) {
      return failure(lent);
    }
  }
  for (auto& blocks : rounds) {
    std::ranges::sort(blocks, {}, [](const Block* block) {
      return std::tuple{-std::ssize(block->pools), only_reclaimed(*block), block->pools,
                        block->cpus};
    });
    if (const auto placed = placer.place(blocks); !placed) return failure(placed);
  }
  return placer.finish(layout);
}

}  // namespace qrmd
