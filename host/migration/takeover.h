#pragma once

#include "host/checkpoints/kubelet_state.h"
#include "host/migration/katalyst_state.h"
#include "plugins/policy.h"

// Copies another agent's grants into a proposal, exactly as they stand. Nothing is placed afresh:
// if any grant cannot be kept, the refusal names its pod. These functions are pure.

namespace qrmd {

Result<Snapshot> take_over(const Policies& policies, const Snapshot& empty,
                           const KatalystState& katalyst, Time now);

// The pods have no names, and only the requests that their grants show, until they are adopted.
Result<Snapshot> take_over(const Policies& policies, const Snapshot& empty,
                           const KubeletState& kubelet, Time now);

}  // namespace qrmd
