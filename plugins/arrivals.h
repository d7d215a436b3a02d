#pragma once

#include "plugins/policy.h"

// Admission of one container at a time, as a runtime shows them.

namespace qrmd {

Result<> place_container(const Policies& policies, Snapshot& proposal, const Place& request,
                         Time now);

// A container that comes marked as waiting is known to be younger than the ledger's first census.
void adopt_containers(const Policies& policies, Snapshot& proposal, const Adopt& request, Time now);

}  // namespace qrmd
