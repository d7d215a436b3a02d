#include "plugins/reclaimed.h"

#include <algorithm>

#include "state/headroom.h"
#include "state/placement.h"

namespace qrmd {
namespace {

template <class Unit>
struct Books;

template <>
struct Books<MilliCpu> {
  static constexpr auto cause = Cause::cpu;
  static constexpr auto headroom = cpu_headroom;
  static constexpr auto bound = &NodeTally::reclaimed_cpu;
  static constexpr auto floating = &Tally::reclaimed_cpu;
};

template <>
struct Books<Bytes> {
  static constexpr auto cause = Cause::memory;
  static constexpr auto headroom = memory_headroom;
  static constexpr auto bound = &NodeTally::reclaimed_memory;
  static constexpr auto floating = &Tally::reclaimed_memory;
};

// The nodes with headroom, except the last open one if the floating pods cannot do without it.
template <class Unit>
std::vector<NumaId> bindable_nodes(const Snapshot& snapshot, const ByNode<Unit>& headroom) {
  std::vector<NumaId> nodes;
  for (const auto& [id, amount] : headroom) {
    if (amount.value > 0) nodes.push_back(id);
  }
  const NodeSet open = open_reclaim_nodes(snapshot);
  Unit open_headroom;
  for (const NumaId id : open) {
    if (headroom.at(id).value <= 0) return nodes;
    open_headroom += headroom.at(id);
  }
  if (open.empty()) return nodes;

  // The one kept for them is the poorest, and if possible one without bound protected pods.
  NumaId kept = open.front();
  const auto worth = [&](NumaId id) {
    const auto& tally = snapshot.tally(id);
    return std::pair{tally.cpu_binders + tally.memory_binders > 0, headroom.at(id)};
  };
  for (const NumaId id : open) {
    if (worth(id) <= worth(kept)) kept = id;
  }
  if (snapshot.tally().*Books<Unit>::floating > open_headroom - headroom.at(kept)) {
    std::erase(nodes, kept);
  }
  return nodes;
}

}  // namespace

template <class Unit>
Lending<Unit>::Lending(const Ask& ask, Unit request, std::optional<Unit> held)
    : ask_(ask), request_(request), held_(held), hints_(find_hints()) {}

template <class Unit>
bool Lending<Unit>::decided() const {
  return !ask_.pod.cpu.empty() || !ask_.pod.memory.empty();
}

template <class Unit>
Result<> Lending<Unit>::check_growth() const {
  if (!ask_.resize || !held_ || request_ <= *held_) return {};
  const auto& snapshot = ask_.others;
  auto headroom = Books<Unit>::headroom(snapshot);  // A node that has lost its CPUs has none.
  const NodeSet bound = ask_.pod.nodes();
  const NodeSet nodes = bound.empty() ? open_reclaim_nodes(snapshot) : bound;
  Unit left = bound.empty() ? Unit{} - snapshot.tally().*Books<Unit>::floating : Unit{};
  for (const NumaId id : nodes) left += headroom[id] - snapshot.tally(id).*Books<Unit>::bound;
  if (request_ <= left) return {};
  return refuse(Books<Unit>::cause,
                "it would grow from {} to {} of reclaimed {}, but only {} of the headroom of nodes "
                "{} is left for it, and a resize never changes nodes",
                *held_, request_, Books<Unit>::cause, std::max(left, Unit{}), nodes);
}

template <class Unit>
Result<Hints> Lending<Unit>::find_hints() const {
  if (!ask_.rules().bound()) return {};
  if (decided()) {
    if (const auto fits = check_growth(); !fits) return failure(fits);
    const NodeSet nodes = ask_.pod.nodes();
    if (Books<Unit>::cause == Cause::cpu && !ask_.topology().cpu_nodes().contains(nodes)) {
      return refuse(Cause::cpu, "it is bound to node {}, which has lost its CPUs; replace the pod",
                    nodes);
    }
    return nodes.empty() ? Hints{} : Hints{{nodes, true}};
  }
  const auto headroom = Books<Unit>::headroom(ask_.others);
  const auto left = [&](NumaId id) {
    return headroom.at(id) - ask_.others.tally(id).*Books<Unit>::bound - request_;
  };
  auto nodes = bindable_nodes(ask_.others, headroom);
  std::ranges::stable_sort(nodes, std::greater{}, left);
  // Headroom steers and does not limit: a full node is still offered, but not preferred.
  Hints hints;
  for (const NumaId id : nodes) hints.push_back({{id}, left(id).value >= 0});
  if (!hints.empty() || headroom.size() == 1) return hints;
  return refuse(Books<Unit>::cause,
                "it asks for {} of reclaimed {} on one NUMA node, but no node has headroom that "
                "the unbound reclaimed pods can spare; wait for load to fall, or drop numa_binding",
                request_, Books<Unit>::cause);
}

template <class Unit>
std::optional<Cost> Lending<Unit>::cost(const NodeSet& nodes) const {
  if (!hints_) return std::nullopt;
  const auto found = std::ranges::find(*hints_, nodes, &Hint::nodes);
  if (found == hints_->end()) return std::nullopt;
  return Cost{found - hints_->begin()};
}

template <class Unit>
Result<Pod> Lending<Unit>::grant(const NodeSet& hinted) const {
  if (decided()) {
    if (!hints_) return failure(hints_);
    return ask_.granted_on(ask_.pod.nodes());
  }
  const NodeSet open = open_reclaim_nodes(ask_.others);
  const bool evicts_floating = open == hinted && ask_.others.tally().reclaimed_pods > 0;
  if (ask_.rules().bound() && hinted.size() == 1 && ask_.topology().cpu_nodes().contains(hinted) &&
      !evicts_floating) {
    return ask_.granted_on(hinted);
  }
  if (!open.empty()) return ask_.granted_on({});
  return refuse(Books<Unit>::cause,
                "every NUMA node is closed to unbound reclaimed pods, since each has a bound one; "
                "give this pod numa_binding too");
}

template class Lending<MilliCpu>;
template class Lending<Bytes>;

}  // namespace qrmd
