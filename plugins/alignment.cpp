#include "plugins/alignment.h"

#include "plugins/binding.h"
#include "state/rules.h"

namespace qrmd {
namespace {

struct Opinion {
  Hints hints;
  const Bid* bid;
};

struct Merged {
  NodeSet nodes;
  std::size_t votes = 0;  // How many policies prefer it.
};

// The offered sets of one width that are preferred by some policy, or by none.
std::vector<Merged> offers(const std::vector<Opinion>& opinions, std::size_t width,
                           bool preferred) {
  std::vector<Merged> sets;
  for (const auto& opinion : opinions) {
    for (const auto& hint : opinion.hints) {
      if (hint.preferred != preferred || hint.nodes.size() != width) continue;
      auto known = std::ranges::find(sets, hint.nodes, &Merged::nodes);
      if (known == sets.end()) known = sets.insert(known, {hint.nodes});
      if (preferred) ++known->votes;
    }
  }
  return sets;
}

std::optional<Merged> cheapest(const Ask& ask, const std::vector<Opinion>& opinions,
                               const std::vector<Merged>& sets) {
  std::optional<Merged> best;
  std::pair<std::size_t, std::pair<std::size_t, std::size_t>> best_rank;
  std::vector<Cost> lowest;
  std::vector<Cost> costs;
  for (const auto& set : sets) {
    const std::pair rank{opinions.size() - set.votes, remoteness(ask, set.nodes)};
    if (best && rank > best_rank) continue;
    costs.clear();
    for (const auto& opinion : opinions) {
      const auto cost = opinion.bid->cost(set.nodes);
      if (!cost) break;
      costs.push_back(*cost);
    }
    if (costs.size() < opinions.size() || (best && rank == best_rank && costs >= lowest)) continue;
    best = set;
    best_rank = rank;
    lowest = costs;
  }
  return best;
}

// Tries each policy's offers on the others, so the work is their sum and not their product.
std::optional<Merged> merge(const Ask& ask, const std::vector<Opinion>& opinions) {
  std::size_t narrowest = 1;
  for (const auto& opinion : opinions) {
    if (opinion.hints.empty()) return std::nullopt;
    narrowest = std::max(narrowest, opinion.hints.front().nodes.size());
  }
  for (const bool preferred : {true, false}) {
    for (auto width = narrowest; width <= ask.topology().nodes().size(); ++width) {
      if (auto best = cheapest(ask, opinions, offers(opinions, width, preferred))) return best;
    }
  }
  return std::nullopt;
}

struct Survey {
  std::vector<NodeSet> first_choices;  // Of each policy that has an opinion.
  std::optional<Merged> merged;
};

Result<Survey> survey(Candidacies& candidacies, const NodeSet& among) {
  // The narrowest sets nearly always do, and there are far fewer of them.
  Survey found;
  for (const Breadth breadth : {Breadth::narrowest, Breadth::all}) {
    found = {};
    std::vector<Opinion> opinions;
    for (auto& candidacy : candidacies) {
      const auto bid = candidacy.bid();
      auto hints = bid ? (*bid)->hints(breadth) : failure(bid);
      if (!hints) return failure(hints);
      if (hints->empty()) continue;
      found.first_choices.push_back(hints->front().nodes);
      std::erase_if(*hints, [&](const Hint& hint) { return !among.contains(hint.nodes); });
      opinions.push_back({std::move(*hints), *bid});
    }
    if (!opinions.empty()) found.merged = merge(candidacies.front().ask(), opinions);
    if (opinions.empty() || (found.merged && found.merged->votes > 0)) break;
  }
  return found;
}

}  // namespace

Result<NodeSet> align(Candidacies& candidacies) {
  const Ask& ask = candidacies.front().ask();
  const auto found = survey(candidacies, ask.topology().node_ids());
  if (!found) return failure(found);
  const auto& [first_choices, merged] = *found;
  if (first_choices.empty()) return {};

  const Rules& rules = ask.rules();
  const auto policy = rules.topology_policy;
  if (!merged) {
    if (!insists(policy) && !rules.bound()) return {};
    return refuse(Cause::alignment,
                  "its CPUs would fit nodes {} and its memory nodes {}, but no set of nodes "
                  "suits both; request less of either",
                  first_choices.front(), first_choices.back());
  }
  const bool too_wide = policy == TopologyPolicy::single_numa_node && merged->nodes.size() > 1;
  if (!too_wide && (!insists(policy) || merged->votes > 0)) return merged->nodes;
  return refuse(Cause::alignment,
                "the best place for it is on NUMA nodes {}, which topology policy {} does not "
                "accept; request less, free some, or use best-effort",
                merged->nodes, policy);
}

NodeSet align_within(Candidacies& candidacies, const NodeSet& nodes) {
  const auto found = survey(candidacies, nodes);
  return found && found->merged ? found->merged->nodes : nodes;
}

}  // namespace qrmd
