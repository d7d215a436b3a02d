#pragma once

#include "plugins/policy.h"

// Joins the policies. Every door and `qrmd simulate` decide through these pure functions.

namespace qrmd {

Result<Hints> hints_for(const Policies& policies, const Snapshot& snapshot, Resource resource,
                        const Intent& intent, Time now);

// The snapshot with the request carried out: a proposal for the ledger.
Result<Snapshot> decide(const Policies& policies, const Snapshot& snapshot, const Request& request,
                        Time now);

}  // namespace qrmd
