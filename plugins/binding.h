#pragma once

#include <functional>
#include <optional>
#include <string>

#include "plugins/policy.h"

// Which nodes an owner may be tied to. A policy says what each node can give, and the rules here
// are the same for every resource, so that their hints agree.

namespace qrmd {

struct Supply {
  NodeSet eligible;
  NodeSet held;  // It stays on these.
  std::function<bool(const NodeSet&)> fits;
  std::function<std::int64_t(NumaId)> room;
  std::size_t ideal_width = 1;  // The fewest nodes that would do on an empty machine.
  std::function<Refusal()> shortage;
};

// The nodes of those of the pod's grants that are in question.
template <class Grant>
NodeSet held_nodes(const Ask& ask, const std::vector<Grant>& grants) {
  NodeSet nodes;
  for (const auto& grant : grants) {
    if (ask.covers(grant.owner)) nodes |= grant.nodes;
  }
  return nodes;
}

// Whether the nodes can serve the owner, in the shape that its rules ask for.
bool suits(const Ask& ask, const Supply& supply, const NodeSet& nodes);

// Never empty.
Result<Hints> hints_from(const Ask& ask, const Supply& supply, Breadth breadth);

// The nodes to use, given those that were hinted. A bound owner gets exactly those. Any other gets
// more if it needs them. With none hinted it goes where its other resources are, or else where
// the bid prefers.
Result<NodeSet> choose_nodes(const Bid& bid, const Ask& ask, const Supply& supply,
                             const NodeSet& hinted);

// Ranks sets of nodes: the fewest and nearest to each other first, and for an owner that is
// growing, those in its own socket before that.
std::pair<std::size_t, std::size_t> remoteness(const Ask& ask, const NodeSet& nodes);

// The fewest of these amounts that add up to `need`.
std::size_t fewest_to_reach(std::vector<std::int64_t> amounts, std::int64_t need);

// "on one NUMA node", "on NUMA nodes 0-1" and the like, for a refusal.
std::string describe_shape(const Ask& ask);
// "node 2 has 4, node 0 has 3", roomiest first, for a refusal.
std::string describe_room(const Supply& supply,
                          const std::function<std::string(std::int64_t)>& amount);

}  // namespace qrmd
