#pragma once

#include <string>
#include <vector>

#include "plugins/policy.h"

// Joins the policies. Every door and `qrmd simulate` decide through these pure functions.

namespace qrmd {

Result<Hints> hints_for(const Policies& policies, const Snapshot& snapshot, Resource resource,
                        const Intent& intent, Time now);

// The snapshot with the request carried out: a proposal for the ledger.
Result<Snapshot> decide(const Policies& policies, const Snapshot& snapshot, const Request& request,
                        Time now);

// A stored grant that could not be kept.
struct Dropped {
  PodIntent pod;
  std::string reason;
};

struct Recovery {
  Snapshot proposal;
  std::vector<Dropped> dropped;
};

// Keeps each stored grant whose CPUs and nodes are still usable, and whose request still fits.
Recovery recover(const Policies& policies, const Snapshot& stored);

}  // namespace qrmd
