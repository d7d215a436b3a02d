#include "state/placement.h"

#include "state/claimants.h"
#include "state/rules.h"

namespace qrmd {
namespace {

// Where a container waits when nothing that it is meant to use is left.
CpuSet last_resort(const Snapshot& snapshot) {
  const auto& settings = snapshot.settings();
  if (!settings.reserved_cpus.empty()) return settings.reserved_cpus;
  if (!settings.system_cpus.empty()) return settings.system_cpus;
  const CpuSet& all = snapshot.topology().cpus();
  // Unplugging can leave nothing but claimed L3s.
  return snapshot.tally().claimed.contains(all) ? all : all - snapshot.tally().claimed;
}

// Narrows the CPUs to the nodes, unless that leaves none.
void confine(const Topology& topology, CpuSet& cpus, const NodeSet& nodes) {
  if (nodes.empty()) return;
  const CpuSet there = topology.cpus_of(nodes & topology.node_ids());
  if (cpus.meets(there)) cpus &= there;
}

CpuSet dedicated_cpus(const Topology& topology, const Rules& rules, const CpuGrant& grant) {
  if (rules.l3_domains == 0 || !spreads(rules.core_use)) return grant.cpus;
  // The siblings stay owned, and idle.
  CpuSet first_threads;
  for (const CpuId cpu : grant.cpus) first_threads.insert(topology.siblings(cpu).front());
  return first_threads;
}

CpuSet shared_cpus(const Snapshot& snapshot, const Pod& pod, std::string_view container) {
  const PoolId id = pool_of(snapshot, pod, container);
  const auto pool = snapshot.pools->shared.find(id);
  CpuSet cpus = pool == snapshot.pools->shared.end() ? CpuSet{} : pool->second.cpus;
  const auto& settings = snapshot.settings();
  if (!id.node && id.name == default_pool) cpus |= shared_reserve(settings);
  if (cpus.empty()) cpus = free_cpus(snapshot);
  confine(snapshot.topology(), cpus, pod.rules().confined_to);
  return cpus;
}

CpuSet reclaimed_cpus(const Snapshot& snapshot, const Pod& pod) {
  const auto& topology = snapshot.topology();
  const NodeSet bound = pod.nodes();
  const CpuSet there = topology.cpus_of(bound.empty() ? open_reclaim_nodes(snapshot) : bound);
  CpuSet cpus = reclaim_cpus(snapshot) & there;
  if (cpus.empty()) {
    // Nothing is lent on its nodes. It is squeezed onto one CPU, there if any can be had.
    const CpuSet lendable = lendable_cpus(snapshot);
    if (lendable.meets(there)) return {(lendable & there).front()};
    return lendable.empty() ? lendable : CpuSet{lendable.front()};
  }
  confine(topology, cpus, pod.rules().confined_to);
  return cpus;
}

CpuSet system_cpus(const Snapshot& snapshot, const Rules& rules) {
  const auto& settings = snapshot.settings();
  CpuSet cpus;
  if (!rules.pool.empty()) {
    if (reserve_pool.starts_with(rules.pool)) cpus |= settings.reserved_cpus;
    if (reclaim_pool.starts_with(rules.pool)) cpus |= reclaim_cpus(snapshot);
    for (const auto& [id, pool] : snapshot.pools->shared) {
      if (to_string(id).starts_with(rules.pool)) cpus |= pool.cpus;
    }
  }
  if (cpus.empty()) cpus = settings.system_cpus;
  if (cpus.empty() && rules.bound()) cpus = free_cpus(snapshot);
  if (cpus.empty()) cpus = snapshot.topology().cpus();
  return cpus - snapshot.tally().claimed;
}

template <class Open>
NodeSet nodes_where(const Snapshot& snapshot, const NodeSet& among, Open open) {
  NodeSet nodes;
  for (const NumaId id : among) {
    if (open(snapshot.tally(id))) nodes.insert(id);
  }
  return nodes;
}

NodeSet nodes_without_exclusive(const Snapshot& snapshot) {
  return nodes_where(snapshot, snapshot.topology().home_nodes(),
                     [](const NodeTally& node) { return node.memory_exclusive == 0; });
}

}  // namespace

std::optional<CpuSet> cpus_of(const Snapshot& snapshot, const Pod& pod,
                              std::string_view container) {
  const CpuGrant* grant = pod.cpu_grant(container);
  if (grant == nullptr || !pod.asked_for(Resource::cpu, container)) return std::nullopt;
  if (is_claimant(pod, container)) return grant->cpus;
  const CpuSet cpus = [&] {
    switch (grant->qos) {
      case QosClass::dedicated:
        return dedicated_cpus(snapshot.topology(), pod.rules(), *grant);
      case QosClass::shared:
        return shared_cpus(snapshot, pod, container);
      case QosClass::reclaimed:
        return reclaimed_cpus(snapshot, pod);
      case QosClass::system:
        return system_cpus(snapshot, pod.rules());
    }
    std::unreachable();
  }();
  return cpus.empty() ? last_resort(snapshot) : cpus;
}

std::optional<NodeSet> mems_of(const Snapshot& snapshot, const Pod& pod,
                               std::string_view container) {
  const MemoryGrant* grant = pod.memory_grant(container);
  if (grant == nullptr || !pod.asked_for(Resource::memory, container)) return std::nullopt;
  const auto& topology = snapshot.topology();
  NodeSet nodes = grant->nodes;
  if (nodes.empty()) {
    if (grant->qos == QosClass::shared) {
      nodes = open_memory_nodes(snapshot);
      // Unplugging can take the last open node.
      if (nodes.empty()) nodes = nodes_without_exclusive(snapshot);
    }
    if (grant->qos == QosClass::reclaimed) nodes = open_reclaim_nodes(snapshot);
    // A dedicated grant floats only for a claimant whose memory fitted no nodes.
    if (grant->qos == QosClass::dedicated ||
        (grant->qos == QosClass::system && pod.rules().bound())) {
      nodes = nodes_without_exclusive(snapshot);
    }
  }
  return nodes.empty() ? topology.home_nodes() : topology.homes_of(nodes);
}

bool moves_bystanders(const Snapshot& before, const Snapshot& after) {
  const auto differs = [&](auto figure) { return figure(before) != figure(after); };
  return &before.machine() != &after.machine() || before.pools != after.pools ||
         before.tally().claimed != after.tally().claimed || differs(free_cpus) ||
         differs(lendable_cpus) || differs(open_memory_nodes) || differs(open_reclaim_nodes) ||
         differs(nodes_without_exclusive);
}

ByNode<Pages> charges_of(const Snapshot& snapshot, const Pod& pod, const MemoryGrant& grant) {
  if (pod.rules().binding != Binding::exclusive || is_claimant(pod, grant.owner))
    return grant.charges;
  ByNode<Pages> whole;
  for (const NumaId id : grant.nodes) whole[id] = snapshot.machine().allocatable(id);
  return whole;
}

Bytes free_memory(const Snapshot& snapshot, NumaId node, Bytes page_size) {
  const auto& tally = snapshot.tally(node);
  if (tally.memory_exclusive > 0) return {};
  return std::max(Bytes{}, amount_of(snapshot.machine().allocatable(node), page_size) -
                               amount_of(tally.charged, page_size));
}

Pages free_memory(const Snapshot& snapshot, NumaId node) {
  Pages pages = snapshot.machine().allocatable(node);
  for (auto& [page_size, left] : pages) left = free_memory(snapshot, node, page_size);
  return pages;
}

PoolId pool_of(const Snapshot& snapshot, const Pod& pod, std::string_view container) {
  if (const auto& layout = snapshot.pools->layout; layout && !layout->moved.empty()) {
    const auto moved = layout->moved.find({pod.intent.uid, std::string{container}});
    if (moved != layout->moved.end()) return moved->second;
  }
  return pool_of(pod.rules(), *pod.cpu_grant(container));
}

CpuSet shared_reserve(const Settings& settings) {
  if (settings.strict_cpu_reservation) return {};
  return settings.reserved_cpus -
         (settings.system_cpus_exclusive ? settings.system_cpus : CpuSet{});
}

CpuSet free_cpus(const Snapshot& snapshot) {
  return snapshot.machine().usable - snapshot.tally().owners.at_least(1);
}

CpuSet lendable_cpus(const Snapshot& snapshot) {
  const auto& tally = snapshot.tally();
  CpuSet cpus = snapshot.machine().usable;
  for (std::size_t times = 1; !tally.owners.at_least(times).empty(); ++times) {
    cpus -= tally.owners.at_least(times) - tally.lenders.at_least(times);
  }
  return cpus;
}

CpuSet pool_zone(const Snapshot& snapshot, std::optional<NumaId> node) {
  const auto& topology = snapshot.topology();
  if (node) return free_cpus(snapshot) & topology.node(*node).cpus;
  const auto open = [](const NodeTally& tally) {
    return tally.shared.owners == 0 && tally.cpu_exclusive == 0 &&
           (tally.cpu_binders == 0 || tally.dedicated.loners == 0);
  };
  return free_cpus(snapshot) & topology.cpus_of(nodes_where(snapshot, topology.cpu_nodes(), open));
}

CpuSet reclaim_cpus(const Snapshot& snapshot) {
  const auto& layout = snapshot.pools->layout;
  return layout ? layout->reclaim : lendable_cpus(snapshot);
}

NodeSet open_memory_nodes(const Snapshot& snapshot) {
  return nodes_where(snapshot, snapshot.topology().home_nodes(),
                     [](const NodeTally& node) { return node.memory_binders == 0; });
}

NodeSet open_reclaim_nodes(const Snapshot& snapshot) {
  return nodes_where(snapshot, snapshot.topology().cpu_nodes(),
                     [](const NodeTally& node) { return node.reclaimed_pods == 0; });
}

std::optional<NumaId> reclaimed_node(const Pod& pod) {
  const NodeSet nodes = pod.nodes();
  if (pod.rules().qos != QosClass::reclaimed || nodes.empty()) return std::nullopt;
  return nodes.front();
}

std::string reclaimed_cgroup(const Settings& settings, NumaId node) {
  return fmt::format("{}-{}", settings.reclaimed_cgroup, node);
}

std::vector<CpuSet> claimed_domains(const Topology& topology, const Pod& pod) {
  std::vector<CpuSet> domains;
  if (pod.rules().l3_domains == 0) return domains;
  const CpuSet cpus = pod.cpus();
  for (const auto& domain : topology.l3s()) {
    if (domain.meets(cpus)) domains.push_back(domain);
  }
  return domains;
}

}  // namespace qrmd
