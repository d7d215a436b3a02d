#pragma once

#include <functional>
#include <vector>

#include "state/topology.h"

namespace qrmd {

struct NodeSearch {
  NodeSet eligible;
  NodeSet required;  // Part of every answer, eligible or not.
  std::function<bool(const NodeSet&)> fits;
  std::function<std::int64_t(NumaId)> room;  // What a node can give. It guides a large search.
  std::size_t widest = NodeSet::limit;
  bool narrowest_only = false;
};

// The sets of nodes that fit, by width and then by ids. With up to eight nodes to choose from,
// these are all that there are. With more they are the neighbourhoods of each node and the
// roomiest nodes, so that the work grows with the square of their number.
std::vector<NodeSet> find_node_sets(const Topology& topology, const NodeSearch& search);

}  // namespace qrmd
