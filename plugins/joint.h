#pragma once

#include "plugins/policy.h"

// Admission of every resource at once, where qrmd merges the hints itself.

namespace qrmd {

// After a refusal the proposal is half done, and must be thrown away.
Result<> admit_jointly(const Policies& policies, Snapshot& proposal, const Admit& request,
                       Time now);

}  // namespace qrmd
