#pragma once

#include "plugins/policy.h"

namespace qrmd {

// The bid for a place in the pools of one node, or else in the floating ones.
std::unique_ptr<Bid> bid_for_pool(const Ask& ask);

}  // namespace qrmd
