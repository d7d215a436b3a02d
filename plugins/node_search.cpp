#include "plugins/node_search.h"

#include <algorithm>

namespace qrmd {
namespace {

constexpr std::size_t most_to_enumerate = 8;

void combine(const NodeSearch& search, std::span<const NumaId> choices, std::size_t more,
             NodeSet& nodes, std::vector<NodeSet>& found) {
  if (more == 0) {
    if (!nodes.empty() && search.fits(nodes)) found.push_back(nodes);
    return;
  }
  for (std::size_t index = 0; index + more <= choices.size(); ++index) {
    nodes.insert(choices[index]);
    combine(search, choices.subspan(index + 1), more - 1, nodes, found);
    nodes.erase(choices[index]);
  }
}

std::vector<NodeSet> every_set(const NodeSearch& search, std::span<const NumaId> choices) {
  std::vector<NodeSet> found;
  NodeSet nodes = search.required;
  for (std::size_t more = 0; more <= choices.size() && nodes.size() + more <= search.widest;
       ++more) {
    combine(search, choices, more, nodes, found);
    if (search.narrowest_only && !found.empty()) break;
  }
  return found;
}

std::vector<NodeSet> neighbourhoods(const Topology& topology, const NodeSearch& search,
                                    std::vector<NumaId> choices) {
  std::erase_if(choices, [&](NumaId id) { return search.room(id) <= 0; });
  NodeSet roomy;
  for (const NumaId id : choices) roomy.insert(id);

  std::vector<std::pair<std::size_t, NodeSet>> found;
  const auto grow = [&](std::span<const NumaId> order, std::size_t wanted) {
    NodeSet nodes = search.required;
    std::size_t width = nodes.size();
    for (const NumaId id : order) {
      if (!roomy.contains(id)) continue;
      if (wanted == 0 || ++width > search.widest) return;
      nodes.insert(id);
      if (!search.fits(nodes)) continue;
      found.emplace_back(width, nodes);
      --wanted;
    }
  };
  if (!search.required.empty() && search.fits(search.required)) {
    found.emplace_back(search.required.size(), search.required);
  }
  // Another resource may need more nodes than this one. Each neighbourhood allows for a few
  // more, and the first for any number.
  const std::size_t few = search.narrowest_only ? 1 : 3;
  for (const NumaId seed : choices) {
    const bool any_width = seed == choices.front() && !search.narrowest_only;
    grow(topology.by_distance(seed), any_width ? NodeSet::limit : few);
  }
  for (const NumaId seed : search.required) grow(topology.by_distance(seed), few);
  std::ranges::stable_sort(choices, std::greater{}, search.room);
  grow(choices, few);

  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second < b.second;
  });
  std::vector<NodeSet> sets;
  for (const auto& [width, nodes] : found) {
    if (search.narrowest_only && width > found.front().first) break;
    if (sets.empty() || sets.back() != nodes) sets.push_back(nodes);
  }
  return sets;
}

}  // namespace

std::vector<NodeSet> find_node_sets(const Topology& topology, const NodeSearch& search) {
  std::vector<NumaId> choices;
  for (const NumaId id : search.eligible - search.required) choices.push_back(id);
  return choices.size() <= most_to_enumerate ? every_set(search, choices)
                                             : neighbourhoods(topology, search, std::move(choices));
}

}  // namespace qrmd
