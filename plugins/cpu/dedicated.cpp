#include "plugins/cpu/dedicated.h"

#include <algorithm>

#include "plugins/cpu/packing.h"
#include "plugins/owner.h"

namespace qrmd {
namespace {

// Outweighs the allocator's own compromises.
constexpr std::int64_t unevenness = 1 << 24;

Demand demand_of(const Ask& ask) {
  const auto& rules = ask.rules();
  Demand demand{.count = std::max<std::size_t>(ceil_cpus(*ask.requests.cpu), 1),
                .core_use = rules.core_use,
                .owners = &ask.others.tally().owners};
  for (const auto& grant : ask.pod.cpu) {
    if (!ask.covers(grant.owner)) continue;
    demand.keep |= grant.cpus;
    demand.original |= grant.original;
  }
  // Whole nodes, whole L3s and a scheduler's CPUs are not counted out.
  if (!rules.cpus.empty()) demand.count = rules.cpus.size();
  const bool whole = rules.binding == Binding::exclusive || rules.l3_domains > 0;
  if (whole) demand.core_use = CoreUse::packed;
  if (rules.l3_domains > 0 && !demand.keep.empty()) demand.count = demand.keep.size();
  if (whole) demand.count = std::max(demand.count, demand.keep.size());
  return demand;
}

// The CPUs of the pod's init containers that none of its lasting containers has taken over.
CpuSet reusable_cpus(const Ask& ask) {
  CpuSet passing;
  CpuSet lasting;
  for (const auto& grant : ask.pod.cpu) {
    if (!ask.covers(grant.owner)) (is_init(ask.pod, grant.owner) ? passing : lasting) |= grant.cpus;
  }
  return passing - lasting;
}

template <class Group, class Size>
std::size_t fewest(std::span<const Group> groups, Size size, std::size_t count) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(groups.size());
  for (const auto& group : groups) sizes.push_back(static_cast<std::int64_t>(size(group)));
  return fewest_to_reach(std::move(sizes), static_cast<std::int64_t>(count));
}

}  // namespace

Result<> Dedicated::check(const Ask& ask) {
  const auto& rules = ask.rules();
  const MilliCpu request = *ask.requests.cpu;
  const CpuGrant* held = ask.pod.cpu_grant(ask.owner);
  if (held != nullptr && held->request != request &&
      (rules.l3_domains > 0 || !rules.cpus.empty())) {
    return refuse(
        Cause::fixed, "its CPU request cannot change from {} to {}: {} cannot be resized",
        held->request, request,
        rules.cpus.empty() ? "a claim of whole L3 domains" : "a cpuset from the scheduler");
  }
  if (rules.whole_cpus_only && rules.cpus.empty() && !is_whole(request)) {
    return refuse(Cause::invalid, "its class needs a whole number of CPUs, but it requests {}",
                  request);
  }
  // Only a door that tells the whole pod's request can show that it is too small.
  if (ask.pod.intent.total.cpu &&
      rules.cpus.size() > ceil_cpus(std::max(request, *peak_requests(ask.pod.containers).cpu))) {
    return refuse(Cause::invalid, "its cpuset {} has {} CPUs, but it requests only {}", rules.cpus,
                  rules.cpus.size(), request);
  }
  return {};
}

Dedicated::Dedicated(const Ask& ask)
    : ask_(ask),
      rules_(ask.rules()),
      topology_(ask.topology()),
      demand_(demand_of(ask)),
      spare_(ask, demand_.keep, held_nodes(ask, ask.pod.cpu)) {
  gather_candidates();
  measure_nodes();
  if (rules_.l3_domains > 0 && !satisfied()) domains_.emplace(ask, spare_);
  if (rules_.fewest_sockets != Strength::off) {
    fewest_sockets_ = fewest(topology_.sockets(), std::mem_fn(&CpuSet::size), demand_.count);
  }
  if (!domains_) {
    const auto size = [](const NumaNode& node) { return node.cpus.size(); };
    supply_.ideal_width = fewest(topology_.nodes(), size, demand_.count);
  }
  // Even a shrink that leaves it on more nodes than it needs must pass the topology policy.
  if (satisfied() || !rules_.cpus.empty()) {
    supply_.ideal_width = std::max(supply_.ideal_width, supply_.held.size());
  }
  supply_.fits = [this](const NodeSet& nodes) { return fits(nodes); };
  supply_.room = [this](NumaId node) { return static_cast<std::int64_t>(room(node).all()); };
  supply_.shortage = [this] { return shortage(); };
}

Result<Hints> Dedicated::hints(Breadth breadth) const {
  auto hints = hints_from(ask_, supply_, breadth);
  if (hints) refine(*hints);
  return hints;
}

std::optional<Cost> Dedicated::cost(const NodeSet& nodes) const {
  const auto picked = suits(ask_, supply_, nodes) ? pick(nodes) : std::nullopt;
  if (!picked) return std::nullopt;
  const auto& [cpus, compromise] = *picked;
  const auto [caches, cores, opened, split, left] =
      Packer{topology_, spare_.free(), *demand_.owners}.waste(cpus);
  const auto free = static_cast<std::int64_t>(spare_.free().overlap(topology_.cpus_of(nodes)));
  const auto unused = domains_ ? static_cast<std::int64_t>(demand_.count - cpus.size()) : 0;
  // Spreading levels the nodes. Otherwise the fullest are filled, to keep others whole.
  if (spreads_over_nodes(nodes)) return Cost{compromise, caches, -free};
  return Cost{compromise + unused, caches, cores, opened, split, left, free};
}

Result<Pod> Dedicated::grant(const NodeSet& hinted) const {
  const auto nodes = choose_nodes(*this, ask_, supply_, hinted);
  if (!nodes) return failure(nodes);
  const auto picked = pick(*nodes);
  if (!picked) return std::unexpected(shortage());
  Pod pod = ask_.granted_on(nodes_granted(*nodes, picked->cpus));
  CpuGrant& own = grant_for(pod.cpu, ask_.owner);
  own.cpus = picked->cpus;
  if (own.original.empty()) own.original = own.cpus;
  return pod;
}

void Dedicated::gather_candidates() {
  const auto& tally = ask_.others.tally();
  supply_.held = held_nodes(ask_, ask_.pod.cpu);
  if (satisfied()) {
    const auto kept = spreads_over_nodes(supply_.held)
                          ? allocate_evenly(topology_, demand_, supply_.held, 1)
                          : allocate(topology_, demand_);
    demand_.keep = kept->cpus;
    supply_.held = nodes_granted(supply_.held, demand_.keep);
  }

  demand_.prefer = reusable_cpus(ask_) - demand_.keep;
  demand_.candidates = spare_.free() | demand_.prefer;
  if (rules_.binding != Binding::exclusive) {
    const auto too_many = ask_.others.settings().max_ref_count;
    demand_.candidates |= tally.owners.at_least(1) - tally.owners.at_least(too_many) -
                          tally.sealed - ask_.pod.cpus() - ask_.others.settings().dra_cpus;
  }
  if (!rules_.cpus.empty()) {
    demand_.candidates &= rules_.cpus;
    supply_.held = topology_.nodes_of(rules_.cpus);
  }
  if (!demand_.keep.empty() && !satisfied()) {
    // Growth uses up what the pod holds anyway before it takes anything from the node.
    if (demand_.keep.size() + demand_.prefer.size() >= demand_.count) {
      demand_.candidates = demand_.prefer;
    } else {
      supply_.held |= topology_.nodes_of(demand_.prefer);
    }
  }
  if (rules_.apart == Apart::core) {
    demand_.avoid = topology_.cores_of(tally.apart_by_core.at_least(1));
  } else if (rules_.apart == Apart::node) {
    demand_.avoid = topology_.cpus_of(topology_.nodes_of(tally.apart_by_node.at_least(1)));
  }
}

void Dedicated::measure_nodes() {
  const CpuSet offered = demand_.candidates | demand_.keep;
  const bool by_cores = rules_.core_use == CoreUse::whole_but_one;
  if (rules_.core_use != CoreUse::packed || rules_.node_count > 1 || !rules_.nodes.empty()) {
    threads_ = threads_per_core(topology_, offered);
  }
  rooms_.reserve(topology_.nodes().size());
  for (const auto& node : topology_.nodes()) {
    const CpuSet there = offered & node.cpus;
    const auto usable = usable_count(topology_, there, demand_.core_use);
    const auto owned = std::min(usable, there.size() - there.overlap(spare_.free()));
    rooms_.push_back({.owned = owned,
                      .free = std::min(usable - owned, spare_.on(node.id)),
                      .in_whole_cores = by_cores ? topology_.whole_cores(there).size() : 0});
    // A bound pod closes its nodes, so it gets none that has nothing for it.
    const bool useful = rules_.bound() ? rooms_.back().all() > 0 : !node.cpus.empty();
    const bool named = node.cpus.empty() && rules_.nodes.contains(node.id);
    if ((useful || named) && spare_.eligible().contains(node.id)) supply_.eligible.insert(node.id);
  }
}

bool Dedicated::fits(const NodeSet& nodes) const {
  if (rules_.bound() && !spare_.may_close(nodes)) return false;
  if (satisfied()) return true;
  if (domains_) return domains_->fits(nodes);
  if (!rules_.cpus.empty()) {
    return demand_.candidates == rules_.cpus && spare_.may_take(rules_.cpus) &&
           spare_.eligible().contains(supply_.held);
  }
  std::size_t total = 0;
  std::size_t from_open = 0;
  std::size_t in_whole_cores = 0;
  for (const NumaId id : nodes) {
    const bool floating_needs_it = !rules_.bound() && spare_.open_nodes().contains(id);
    total += room(id).owned;
    (floating_needs_it ? from_open : total) += room(id).free;
    in_whole_cores += room(id).in_whole_cores;
  }
  if (total + std::min(from_open, spare_.on_open_nodes()) < demand_.count) return false;
  if (rules_.fewest_sockets == Strength::required && !in_fewest_sockets(nodes)) return false;
  if (rules_.even_nodes == Strength::required &&
      (demand_.count % nodes.size() != 0 || !fits_evenly(nodes))) {
    return false;
  }
  if (rules_.core_use == CoreUse::whole_but_one) return in_whole_cores + threads_ > demand_.count;
  // Counting settles it, unless cores of different sizes or the shared pods' needs get in the way.
  const bool uneven = demand_.core_use == CoreUse::whole_only && demand_.count % threads_ != 0;
  const bool tight = demand_.count > spare_.on_open_nodes() ||
                     std::ranges::any_of(
                         nodes, [&](NumaId id) { return ask_.others.tally(id).shared.owners > 0; });
  return !insists(demand_.core_use) || !(uneven || tight) || pick(nodes).has_value();
}

bool Dedicated::fits_evenly(const NodeSet& nodes) const {
  const std::size_t share = demand_.count / nodes.size();
  return std::ranges::all_of(nodes, [&](NumaId id) {
    return room(id).all() >= share && (rules_.core_use != CoreUse::whole_but_one ||
                                       room(id).in_whole_cores + threads_ > share);
  });
}

bool Dedicated::in_fewest_sockets(const NodeSet& nodes) const {
  return topology_.sockets_spanned(nodes) <= fewest_sockets_;
}

bool Dedicated::spreads_over_nodes(const NodeSet& nodes) const {
  return nodes.size() > 1 &&
         (rules_.even_nodes != Strength::off || rules_.node_count > 1 || !rules_.nodes.empty());
}

void Dedicated::refine(Hints& hints) const {
  if (satisfied()) return;
  const auto uneven = [&](const Hint& hint) { return !fits_evenly(hint.nodes); };
  if (rules_.even_nodes == Strength::preferred && !std::ranges::all_of(hints, uneven)) {
    std::erase_if(hints, uneven);
  }
  if (domains_) {
    const auto rank = [&](const Hint& hint) {
      return hint.preferred ? topology_.span(hint.nodes) : std::numeric_limits<int>::max();
    };
    const int nearest = rank(std::ranges::min(hints, {}, rank));
    for (auto& hint : hints) hint.preferred = hint.preferred && rank(hint) == nearest;
  }
  if (rules_.fewest_sockets != Strength::preferred) return;
  for (auto& hint : hints) hint.preferred = hint.preferred || in_fewest_sockets(hint.nodes);
}

// Where it could take more free CPUs than the shared pods can spare, it sees only the best of them.
CpuSet Dedicated::candidates_on(const NodeSet& nodes) const {
  CpuSet candidates = demand_.candidates & topology_.cpus_of(nodes);
  const auto limit = [&](const NodeSet& zone, std::size_t spare) {
    if (demand_.count - demand_.keep.size() <= spare) return;
    const CpuSet free = candidates & spare_.free() & topology_.cpus_of(zone);
    if (free.size() <= spare) return;
    const CpuSet keep = demand_.keep & topology_.cpus_of(zone);
    const auto best = allocate(topology_, {keep.size() + spare, free, keep});
    candidates -= free - best->cpus;
  };
  for (const NumaId id : nodes) limit({id}, spare_.on(id));
  if (!rules_.bound()) limit(nodes & spare_.open_nodes(), spare_.on_open_nodes());
  return candidates;
}

std::optional<Pick> Dedicated::pick(const NodeSet& nodes) const {
  if (rules_.binding == Binding::exclusive) {
    return Pick{demand_.keep | (spare_.free() & topology_.cpus_of(nodes))};
  }
  if (satisfied()) return Pick{demand_.keep};
  if (domains_) {
    const auto cpus = domains_->pick(nodes);
    return cpus ? std::optional{Pick{*cpus}} : std::nullopt;
  }
  if (!rules_.cpus.empty()) return Pick{rules_.cpus};

  Demand demand = demand_;
  demand.candidates = candidates_on(nodes);
  if (!spreads_over_nodes(nodes)) return allocate(topology_, demand);
  const bool by_threads = rules_.even_nodes == Strength::required || demand.count < threads_ * 2;
  auto even = allocate_evenly(topology_, demand, nodes, by_threads ? 1 : threads_);
  if (even && rules_.even_nodes != Strength::off && !fits_evenly(nodes)) {
    even->compromise += unevenness;
  }
  return even ? even : allocate(topology_, demand);
}

NodeSet Dedicated::nodes_granted(const NodeSet& chosen, const CpuSet& cpus) const {
  const bool fixed = rules_.bound() || rules_.node_count > 0 || !rules_.nodes.empty();
  return fixed ? chosen : topology_.nodes_of(cpus);
}

Refusal Dedicated::shortage() const {
  if (domains_) return domains_->shortage();
  if (const CpuSet taken = rules_.cpus - demand_.candidates; !taken.empty()) {
    const bool usable = ask_.others.machine().usable.contains(taken);
    std::string_view why = usable ? "belong to other pods" : "are reserved or absent";
    if (ask_.others.settings().dra_cpus.contains(taken)) why = "are set aside for DRA claims";
    return {Cause::cpu, fmt::format("its cpuset is {}, but CPUs {} {}", rules_.cpus, taken, why)};
  }
  std::string how;
  if (demand_.core_use == CoreUse::whole_only || rules_.core_use == CoreUse::whole_but_one) {
    how += fmt::format(" in whole cores of {} threads", threads_);
  }
  if (demand_.core_use == CoreUse::spread_only) how += " on as many cores";
  if (rules_.even_nodes == Strength::required) how += " with the same number on each node";
  if (rules_.fewest_sockets == Strength::required) how += " in the fewest sockets";
  const auto room = describe_room(supply_, [](std::int64_t cpus) { return std::to_string(cpus); });
  return {Cause::cpu,
          fmt::format("it asks for {} dedicated CPUs{}{}, but {}{}; request fewer, or "
                      "free some",
                      demand_.count, how, describe_shape(ask_), room, spare_.describe())};
}

}  // namespace qrmd
