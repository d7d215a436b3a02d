#pragma once

#include "plugins/policy.h"

// Admission of every resource at once, where qrmd merges the hints itself.

namespace qrmd {

// After a refusal the proposal is half done, and must be thrown away.
Result<> admit_jointly(const Policies& policies, Snapshot& proposal, const Admit& request,
                       Time now);

// Grants every resource to one owner of a pod that has its request noted, and puts the pod in the
// proposal.
Result<> grant_jointly(const Policies& policies, Snapshot& proposal, const Pod& pod,
                       std::string_view owner, bool resize, Time now);
// The same for an owner that has no grant yet, but only if it can stay where it was found. It may
// then hold less than it requests.
bool keep_jointly(const Policies& policies, Snapshot& proposal, const Pod& pod,
                  std::string_view owner, const Running& found, Time now);

}  // namespace qrmd
