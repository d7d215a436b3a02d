#pragma once

#include "plugins/policy.h"

namespace qrmd {

// Takes in containers that are already running. One that comes marked as waiting is known to be
// younger than the ledger's first census.
void adopt_containers(const Policies& policies, Snapshot& proposal, Adopt request, Time now);

}  // namespace qrmd
