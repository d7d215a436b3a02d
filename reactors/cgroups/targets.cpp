#include "reactors/cgroups/targets.h"

#include "state/headroom.h"
#include "state/parsing.h"
#include "state/placement.h"
#include "state/spread.h"

namespace qrmd {
namespace {

// No share is below these, so that a pod can still answer its probes and end.
constexpr MilliCpu least_cpu_share{50};
constexpr Bytes least_memory_share = mib(16);

template <class Set, class SetOf>
Placing<Set> placing(const Pod& pod, SetOf set_of) {
  Placing<Set> result;
  Set all;
  for (const Container& container : pod.containers) {
    const std::optional<Set> set = set_of(container.name);
    if (!set) continue;
    all |= *set;
    if (!container.name.empty()) result.named[container.name] = *set;
  }
  if (pod.rules().ownership != Ownership::pod || all.empty()) return result;
  result.whole = all;
  result.uniform =
      std::ranges::all_of(result.named, [&](const auto& entry) { return entry.second == all; });
  if (result.uniform) result.named.clear();
  return result;
}

// A pod that requests less than `least` weighs that much, and no share is smaller.
template <class Unit, class RequestOf>
std::vector<Budget<Unit>> share_out(const Snapshot& snapshot, ByNode<Unit> headroom, Unit least,
                                    RequestOf request_of) {
  std::map<std::optional<NumaId>, Budget<Unit>> requests;
  snapshot.pods().for_each([&](const Pod& pod) {
    if (pod.rules().qos != QosClass::reclaimed) return;
    requests[reclaimed_node(pod)][pod.intent.uid] = std::max(least, request_of(pod));
  });

  // With no node open, those that float get what the bound ones have not asked for.
  const NodeSet open = open_reclaim_nodes(snapshot);
  Unit floating;
  for (const auto& [node, amount] : headroom) {
    const auto bound = requests.find(node);
    const Unit asked = bound == requests.end() ? Unit{} : sum_of(bound->second);
    if (open.empty() || open.contains(node)) floating += std::max(Unit{}, amount - asked);
  }

  std::vector<Budget<Unit>> budgets;
  for (auto& [node, budget] : requests) {
    const auto amount = static_cast<double>((node ? headroom[*node] : floating).value);
    const auto asked = static_cast<double>(sum_of(budget).value);
    for (auto& [uid, share] : budget) {
      const double part = amount * static_cast<double>(share.value) / asked;
      share = std::max(least, Unit{static_cast<std::int64_t>(part)});
    }
    budgets.push_back(std::move(budget));
  }
  return budgets;
}

}  // namespace

Placing<CpuSet> cpu_placing(const Snapshot& snapshot, const Throttles& throttles, const Pod& pod) {
  return placing<CpuSet>(
      pod, [&](std::string_view name) { return cpus_now(snapshot, throttles, pod, name); });
}

Placing<NodeSet> memory_placing(const Snapshot& snapshot, const Pod& pod) {
  return placing<NodeSet>(pod, [&](std::string_view name) { return mems_of(snapshot, pod, name); });
}

bool sole_owner(const Snapshot& snapshot, const Pod& pod, std::string_view container) {
  const CpuGrant* grant = pod.cpu_grant(container);
  return grant != nullptr && grant->qos == QosClass::dedicated && !grant->cpus.empty() &&
         !grant->cpus.meets(snapshot.tally().owners.at_least(2));
}

std::optional<double> burst_of(const Pod& pod) {
  const StringMap& enhancements = pod.intent.traits.enhancements;
  const auto policy = enhancements.find("cpu_burst_policy");
  if (policy == enhancements.end()) return std::nullopt;
  if (same_word(policy->second, "closed")) return 0;
  if (!same_word(policy->second, "static")) return std::nullopt;
  if (pod.rules().qos == QosClass::reclaimed) return 0;
  const auto percent = enhancements.find("cpu_burst_percent");
  if (percent == enhancements.end()) return 1;
  return parse_number(percent->second, 0, 100).value_or(100) / 100;
}

std::vector<Budget<MilliCpu>> cpu_budgets(const Snapshot& snapshot) {
  return share_out(snapshot, cpu_headroom(snapshot), least_cpu_share, [](const Pod& pod) {
    MilliCpu request;
    for (const auto& grant : pod.cpu) request += grant.request;
    return request;
  });
}

std::vector<Budget<Bytes>> memory_budgets(const Snapshot& snapshot) {
  return share_out(snapshot, memory_headroom(snapshot), least_memory_share, [](const Pod& pod) {
    Bytes request;
    for (const auto& grant : pod.memory) request += ordinary(grant.request);
    return request;
  });
}

}  // namespace qrmd
