#pragma once

#include "plugins/policy.h"

// Admission one resource and one container at a time, for a kubelet that merges the hints itself.

namespace qrmd {

Result<Hints> separate_hints(const Policy& policy, const Snapshot& snapshot, const Intent& intent,
                             Time now);
Result<> allocate_separately(const Policy& policy, Snapshot& proposal, const Allocate& request,
                             Time now);

}  // namespace qrmd
