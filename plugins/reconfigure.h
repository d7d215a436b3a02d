#pragma once

#include "plugins/policy.h"

namespace qrmd {

// Puts the proposal under the machine's settings, unless a pod would lose what it has.
Result<> reconfigure(const Policies& policies, Snapshot& proposal,
                     const std::shared_ptr<const Machine>& machine);

}  // namespace qrmd
