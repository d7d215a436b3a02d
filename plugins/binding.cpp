#include "plugins/binding.h"

#include <algorithm>

#include "plugins/node_search.h"

namespace qrmd {
namespace {

// How long a node waits for a pod that did not have it to itself.
constexpr std::chrono::minutes short_wait{10};

// The number of nodes that the rules demand, or 0 for any.
std::size_t fixed_width(const Ask& ask) {
  const auto& rules = ask.rules();
  if (!rules.nodes.empty()) return rules.nodes.size();
  if (rules.node_count > 0) return rules.node_count;
  return rules.binding == Binding::node ? 1 : 0;
}

// Tests a set of nodes against the rules, whatever is free on them.
class Shape {
 public:
  explicit Shape(const Ask& ask)
      : topology_(ask.topology()), rules_(ask.rules()), width_(fixed_width(ask)) {
    if (rules_.l3_domains == 0) return;
    for (const auto& domain : topology_.l3s()) {
      const NumaId first = topology_.node_of(domain.front());
      const NodeSet nodes =
          topology_.node(first).cpus.contains(domain) ? NodeSet{first} : topology_.nodes_of(domain);
      if (domains_.empty() || domains_.back().first != nodes) domains_.emplace_back(nodes, 0);
      ++domains_.back().second;
    }
  }

  std::size_t widest() const { return width_ == 0 ? NodeSet::limit : width_; }

  bool allows(const NodeSet& nodes) const {
    if (width_ != 0 && nodes.size() != width_) return false;
    if (!nodes.contains(rules_.nodes)) return false;
    // A bound pod crosses sockets only when it has more nodes than a socket does.
    if (rules_.bound() && nodes.size() <= topology_.nodes_per_socket() &&
        topology_.sockets_spanned(nodes) > 1) {
      return false;
    }
    std::size_t missing = rules_.l3_domains;
    for (auto group = domains_.begin(); missing > 0 && group != domains_.end(); ++group) {
      if (nodes.contains(group->first)) missing -= std::min(missing, group->second);
    }
    return missing == 0;
  }

  // The fewest nodes that it allows.
  std::size_t narrowest() const {
    if (domains_.empty() || width_ != 0) return width_;
    const auto sets = find_node_sets(topology_, {.eligible = topology_.cpu_nodes(),
                                                 .fits = [&](auto& nodes) { return allows(nodes); },
                                                 .room = [](NumaId /*node*/) { return 1; },
                                                 .narrowest_only = true});
    return sets.empty() ? 0 : sets.front().size();
  }

 private:
  const Topology& topology_;
  const Rules& rules_;
  std::size_t width_;
  std::vector<std::pair<NodeSet, std::size_t>> domains_;  // How many L3s lie on just these nodes.
};

std::vector<NodeSet> search(const Ask& ask, const Supply& supply, const NodeSet& also,
                            bool narrowest_only) {
  const Shape shape{ask};
  if (!(supply.eligible | supply.held).contains(ask.rules().nodes)) return {};
  return find_node_sets(
      ask.topology(),
      {.eligible = supply.eligible,
       .required = supply.held | ask.rules().nodes | also,
       .fits = [&](const NodeSet& nodes) { return shape.allows(nodes) && supply.fits(nodes); },
       .room = supply.room,
       .widest = shape.widest(),
       .narrowest_only = narrowest_only});
}

// Keeps preferred only the hints that pass, if any preferred one does.
template <class Test>
bool favour(Hints& hints, Test test) {
  const auto favoured = [&](const Hint& hint) { return hint.preferred && test(hint.nodes); };
  if (std::ranges::none_of(hints, favoured)) return false;
  for (auto& hint : hints) hint.preferred = favoured(hint);
  return true;
}

// An exclusive pod returns to the nodes that it left, and keeps off those that wait for another.
void favour_by_departures(const Ask& ask, Hints& hints) {
  NodeSet own;
  NodeSet waiting;
  for (const auto& [node, left] : *ask.others.departures) {
    const bool other_is_recent = left.other && ask.now - left.other->at <= short_wait;
    for (const auto& pod : {left.exclusive, other_is_recent ? left.other : std::nullopt}) {
      if (!pod) continue;
      waiting.insert(node);
      if (pod->name == ask.pod.intent.name && pod->name_space == ask.pod.intent.name_space) {
        own.insert(node);
      }
    }
  }
  if (favour(hints, [&](const NodeSet& nodes) { return nodes == own; })) return;
  favour(hints, [&](const NodeSet& nodes) { return !nodes.meets(waiting); });
}

std::optional<NodeSet> cheapest(const Bid& bid, const Ask& ask, const std::vector<NodeSet>& sets) {
  if (sets.size() == 1) return sets.front();
  std::optional<NodeSet> best;
  std::pair<std::pair<std::size_t, std::size_t>, Cost> lowest;
  for (const auto& nodes : sets) {
    const auto remote = remoteness(ask, nodes);
    const auto cost = best && remote > lowest.first ? std::nullopt : bid.cost(nodes);
    if (!cost) continue;
    if (const std::pair rank{remote, *cost}; !best || rank < lowest) {
      best = nodes;
      lowest = rank;
    }
  }
  return best;
}

Result<NodeSet> best_of_all(const Bid& bid, const Ask& ask, const Supply& supply) {
  const auto hints = bid.hints(Breadth::narrowest);
  if (!hints) return failure(hints);
  const auto rank = [](const Hint& hint) { return std::pair{!hint.preferred, hint.nodes.size()}; };
  const auto top = rank(std::ranges::min(*hints, {}, rank));
  std::vector<NodeSet> sets;
  for (const auto& hint : *hints) {
    if (rank(hint) == top) sets.push_back(hint.nodes);
  }
  if (const auto best = cheapest(bid, ask, sets)) return *best;
  return std::unexpected(supply.shortage());
}

}  // namespace

bool suits(const Ask& ask, const Supply& supply, const NodeSet& nodes) {
  return !nodes.empty() && nodes.contains(supply.held) &&
         supply.eligible.contains(nodes - supply.held) && Shape{ask}.allows(nodes) &&
         supply.fits(nodes);
}

Result<Hints> hints_from(const Ask& ask, const Supply& supply, Breadth breadth) {
  // Evenness and sockets can make a wider set the better one.
  const bool wider_may_win = ask.rules().even_nodes == Strength::preferred ||
                             ask.rules().fewest_sockets == Strength::preferred;
  const auto sets = search(ask, supply, {}, breadth == Breadth::narrowest && !wider_may_win);
  if (sets.empty()) return std::unexpected(supply.shortage());
  // A bound pod prefers the fewest nodes that it can have now. Any other prefers only as few as
  // it could have on an empty machine, which is what the kubelet's `restricted` policy tests.
  const std::size_t width = ask.rules().bound()
                                ? sets.front().size()
                                : std::max(supply.ideal_width, Shape{ask}.narrowest());
  Hints hints;
  hints.reserve(sets.size());
  for (const auto& nodes : sets) hints.push_back({nodes, nodes.size() <= width});
  if (ask.rules().binding == Binding::exclusive && supply.held.empty()) {
    favour_by_departures(ask, hints);
  }
  return hints;
}

Result<NodeSet> choose_nodes(const Bid& bid, const Ask& ask, const Supply& supply,
                             const NodeSet& hinted) {
  const NodeSet wanted =
      hinted.empty() ? held_nodes(ask, ask.pod.cpu) | held_nodes(ask, ask.pod.memory) : hinted;
  if (suits(ask, supply, wanted)) return wanted;
  const bool bound = ask.rules().bound();
  if (!wanted.empty() && (!bound || hinted.empty())) {
    const NodeSet start = bound ? wanted : wanted & supply.eligible;
    if ((supply.eligible | supply.held).contains(start)) {
      const auto wider = cheapest(bid, ask, search(ask, supply, start, !ask.resize));
      if (wider) return *wider;
    }
  }
  if (bound && !wanted.empty() && supply.held.empty()) {
    Refusal refusal = supply.shortage();
    refusal.message = fmt::format("{} nodes {}, which will not do: {}",
                                  hinted.empty() ? "it is already bound to" : "the hint names",
                                  wanted, refusal.message);
    return std::unexpected(refusal);
  }
  return best_of_all(bid, ask, supply);
}

std::pair<std::size_t, std::size_t> remoteness(const Ask& ask, const NodeSet& nodes) {
  const auto span = static_cast<std::size_t>(ask.topology().span(nodes));
  const auto sockets = ask.topology().sockets_spanned(nodes);
  return ask.resize ? std::pair{sockets, span} : std::pair{span, sockets};
}

std::size_t fewest_to_reach(std::vector<std::int64_t> amounts, std::int64_t need) {
  std::ranges::sort(amounts, std::greater{});
  std::size_t count = 0;
  for (; count < amounts.size() && need > 0; ++count) need -= amounts[count];
  return std::max<std::size_t>(count, 1);
}

std::string describe_shape(const Ask& ask) {
  const auto& rules = ask.rules();
  const std::string_view whole = rules.binding == Binding::exclusive ? " to itself" : "";
  if (!rules.nodes.empty()) return fmt::format(" with NUMA nodes {}{}", rules.nodes, whole);
  const auto width = fixed_width(ask);
  if (width == 1) return fmt::format(" on one NUMA node{}", whole);
  if (width > 1) {
    const bool one_socket = rules.bound() && width <= ask.topology().nodes_per_socket();
    return fmt::format(" on {} NUMA nodes{}{}", width, one_socket ? " of one socket" : "", whole);
  }
  return whole.empty() ? "" : " with whole NUMA nodes to itself";
}

std::string describe_room(const Supply& supply,
                          const std::function<std::string(std::int64_t)>& amount) {
  constexpr std::size_t most_shown = 8;
  std::vector<NumaId> nodes;
  for (const NumaId id : supply.eligible | supply.held) nodes.push_back(id);
  if (nodes.empty()) return "no node is open to it";
  std::ranges::stable_sort(nodes, std::greater{}, supply.room);
  std::string text;
  for (const NumaId id : std::span{nodes}.first(std::min(nodes.size(), most_shown))) {
    text += text.empty() ? fmt::format("node {} can give {}", id, amount(supply.room(id)))
                         : fmt::format(", node {} {}", id, amount(supply.room(id)));
  }
  return text + (nodes.size() > most_shown ? ", and no other more" : "");
}

}  // namespace qrmd
