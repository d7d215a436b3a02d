#include "reactors/cgroups/planning.h"

#include "state/placement.h"

namespace qrmd {
namespace {

// A node's parent is left alone while it holds a pod that did not opt in.
std::optional<Cgroup> parent_of(NumaId node, const Snapshot& snapshot, const PodTrees& trees,
                                const PodCgroups& cgroups) {
  auto parent = cgroups.named(reclaimed_cgroup(snapshot.settings(), node));
  for (const auto& [uid, tree] : trees) {
    const Pod* pod = snapshot.pods().find(uid);
    const bool is_protected = pod != nullptr && pod->rules().qos != QosClass::reclaimed;
    if (parent && is_protected && within(tree->cgroup().name, parent->name)) return std::nullopt;
  }
  return parent;
}

// The cgroup that bears each reclaimed pod's share.
std::map<PodUid, Cgroup> find_bearers(Plan& plan, const PodTrees& trees,
                                      const PodCgroups& cgroups) {
  std::map<PodUid, Cgroup> bearers;
  ByNode<std::optional<Cgroup>> parents;
  for (const auto& [uid, tree] : trees) {
    const Pod* pod = plan.snapshot->pods().find(uid);
    if (pod == nullptr || pod->rules().qos != QosClass::reclaimed) continue;
    const auto node = reclaimed_node(*pod);
    if (node && !parents.contains(*node)) {
      parents[*node] = parent_of(*node, *plan.snapshot, trees, cgroups);
    }
    const bool under_parent =
        node && parents[*node] && within(tree->cgroup().name, parents[*node]->name);
    const Cgroup& bearer = bearers[uid] = under_parent ? *parents[*node] : tree->cgroup();
    // The kubelet writes the weight of its tiers each minute and of a pod that is resized, and a
    // runtime that of a container at each update. In the idle class those writes would fail.
    if (plan.settings.idle_class && (under_parent || in_best_effort_tier(bearer))) {
      plan.entry(bearer).idle = true;
    }
  }
  return bearers;
}

template <class Unit>
auto by_bearer(const Budget<Unit>& budget, const std::map<PodUid, Cgroup>& bearers) {
  std::map<std::filesystem::path, std::pair<Cgroup, Unit>> shares;
  for (const auto& [uid, share] : budget) {
    const auto bearer = bearers.find(uid);
    if (bearer == bearers.end()) continue;
    shares.try_emplace(bearer->second.name, bearer->second, Unit{}).first->second.second += share;
  }
  return shares;
}

}  // namespace

void add_ledger(Plan& plan, MemoryWishes& wishes, const PodTrees& trees,
                const PodCgroups& cgroups) {
  const Snapshot& snapshot = *plan.snapshot;
  for (const auto& [uid, tree] : trees) {
    const Pod* pod = snapshot.pods().find(uid);
    if (pod == nullptr) continue;
    for (const auto& [name, limit] : pod->memory_limits) {
      if (const auto cgroup = tree->container(name)) wishes.of(*cgroup).max = limit;
    }
  }

  const auto bearers = find_bearers(plan, trees, cgroups);
  if (bearers.empty()) return;
  if (plan.settings.cpu_budgets) {
    for (const auto& budget : cpu_budgets(snapshot)) {
      for (const auto& [name, share] : by_bearer(budget, bearers)) {
        plan.entry(share.first).cap = share.second;
      }
    }
  }
  if (plan.settings.memory_budgets) {
    for (const auto& budget : memory_budgets(snapshot)) {
      wishes.budgets.push_back(by_bearer(budget, bearers));
    }
  }
}

}  // namespace qrmd
