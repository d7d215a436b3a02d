#include "state/tally.h"

#include "state/claimants.h"

namespace qrmd {
namespace {

void count_in(CpuCounter& counter, const CpuSet& cpus, int sign) {
  sign > 0 ? counter.add(cpus) : counter.remove(cpus);
}

void count_in(CpuSet& set, const CpuSet& cpus, int sign) { sign > 0 ? set |= cpus : set -= cpus; }

// Counts one pod's grants. A stored pod may name nodes that have gone; those are passed over.
class Counting {
 public:
  Counting(Tally& tally, const Topology& topology, const Pod& pod, int sign)
      : tally_(tally), topology_(topology), pod_(pod), sign_(sign) {}

  void dedicated_cpus() {
    const auto& rules = pod_.rules();
    const CpuSet cpus = pod_.cpus();
    if (cpus.empty()) return;
    count(tally_.owners, cpus);
    if (rules.lends_cpus) count(tally_.lenders, cpus);
    if (rules.apart == Apart::core) count(tally_.apart_by_core, cpus);
    if (rules.apart == Apart::node) count(tally_.apart_by_node, cpus);
    if (rules.l3_domains > 0) count(tally_.claimed, cpus);
    if (rules.l3_domains > 0 || rules.binding == Binding::exclusive) count(tally_.sealed, cpus);
  }

  void grant(const CpuGrant& grant) {
    if (is_claimant(pod_, grant.owner)) return;
    if (grant.qos == QosClass::system) count(tally_.system_cpu, grant.request);
    if (grant.qos == QosClass::shared) {
      const PoolId pool = pool_of(pod_.rules(), grant);
      count(tally_.pools[pool], grant.request);
      if (tally_.pools[pool].owners == 0) tally_.pools.erase(pool);
      if (grant.nodes.empty()) count(tally_.shared_cpu, grant.request);
    }
    if (grant.qos == QosClass::reclaimed && grant.nodes.empty()) {
      tally_.reclaimed_cpu += grant.request * sign_;
    }
    for (const NumaId id : present(grant.nodes)) {
      auto& node = at(id);
      if (grant.qos == QosClass::reclaimed) {
        node.reclaimed_cpu += grant.request * sign_;
        continue;
      }
      if (grant.qos == QosClass::shared) count(node.shared, grant.request);
      if (grant.qos == QosClass::dedicated) count(node.dedicated, MilliCpu{});
      if (pod_.rules().bound()) node.cpu_binders += sign_;
      if (pod_.rules().binding == Binding::exclusive) node.cpu_exclusive += sign_;
    }
  }

  void grant(const MemoryGrant& grant) {
    const Bytes bytes = ordinary(grant.request);
    if (grant.nodes.empty()) {
      if (grant.qos == QosClass::shared) count(tally_.shared_memory, bytes);
      if (grant.qos == QosClass::reclaimed) tally_.reclaimed_memory += bytes * sign_;
    }
    for (const NumaId id : present(grant.nodes)) {
      auto& node = at(id);
      if (grant.qos == QosClass::reclaimed) {
        node.reclaimed_memory += bytes * sign_;
        continue;
      }
      node.memory_owners += sign_;
      if (is_claimant(pod_, grant.owner)) continue;
      if (pod_.rules().bound()) node.memory_binders += sign_;
      if (pod_.rules().binding == Binding::exclusive) node.memory_exclusive += sign_;
    }
    for (const auto& [id, pages] : grant.charges) {
      if (!topology_.node_ids().contains(id)) continue;
      auto& charged = at(id).charged;
      for (const auto& [size, amount] : pages) {
        if ((charged[size] += amount * sign_).value == 0) charged.erase(size);
      }
    }
  }

  void reclaimed_pod() {
    if (pod_.rules().qos != QosClass::reclaimed) return;
    const NodeSet nodes = pod_.nodes();
    if (nodes.empty()) tally_.reclaimed_pods += sign_;
    for (const NumaId id : present(nodes)) at(id).reclaimed_pods += sign_;
  }

 private:
  NodeSet present(const NodeSet& nodes) const { return nodes & topology_.node_ids(); }
  NodeTally& at(NumaId id) { return tally_.nodes[topology_.position(id)]; }

  template <class Unit>
  void count(Load<Unit>& load, Unit request) const {
    load.owners += sign_;
    if (!pod_.rules().shares_node) load.loners += sign_;
    load.requested += request * sign_;
  }
  void count(auto& held, const CpuSet& cpus) const { count_in(held, cpus, sign_); }

  Tally& tally_;
  const Topology& topology_;
  const Pod& pod_;
  int sign_;
};

}  // namespace

void CpuCounter::add(CpuSet cpus) {
  for (std::size_t level = 0; !cpus.empty(); ++level) {
    if (level == levels_.size()) levels_.emplace_back();
    const CpuSet carried = levels_[level] & cpus;
    levels_[level] |= cpus;
    cpus = carried;
  }
}

void CpuCounter::remove(const CpuSet& cpus) {
  for (std::size_t times = 1; times <= levels_.size(); ++times) {
    levels_[times - 1] -= cpus - at_least(times + 1);
  }
  while (!levels_.empty() && levels_.back().empty()) levels_.pop_back();
}

const CpuSet& CpuCounter::at_least(std::size_t times) const {
  static const CpuSet none;
  return times <= levels_.size() ? levels_[times - 1] : none;
}

std::string to_string(const PoolId& pool) {
  return pool.node ? fmt::format("{}-NUMA{}", pool.name, *pool.node) : pool.name;
}

PoolId pool_of(const Rules& rules, const CpuGrant& grant) {
  return {rules.pool.empty() ? std::string{default_pool} : rules.pool,
          grant.nodes.empty() ? std::nullopt : std::optional{grant.nodes.front()}};
}

void Tally::count(const Topology& topology, const Pod& pod, int sign) {
  Counting counting{*this, topology, pod, sign};
  counting.dedicated_cpus();
  counting.reclaimed_pod();
  for (const auto& grant : pod.cpu) counting.grant(grant);
  for (const auto& grant : pod.memory) counting.grant(grant);
}

void Tally::count(const ResourceClaim& claim, int sign) {
  count_in(owners, claim.cpus, sign);
  count_in(sealed, claim.cpus, sign);
  for (const auto& share : claim.shares) {
    if (share.whole) count_in(claimed, share.among, sign);
  }
}

}  // namespace qrmd
