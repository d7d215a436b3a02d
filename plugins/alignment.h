#pragma once

#include <deque>

#include "plugins/candidacy.h"

// Merges the policies' hints for one owner, as a kubelet would.

namespace qrmd {

// One for each policy.
using Candidacies = std::deque<Candidacy>;

// The nodes that suit every resource, as the pod's topology policy allows. Empty leaves the choice
// to each policy.
Result<NodeSet> align(Candidacies& candidacies);
// The best of these nodes for every resource, or else all of them.
NodeSet align_within(Candidacies& candidacies, const NodeSet& nodes);

}  // namespace qrmd
