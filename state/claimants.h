#pragma once

#include <vector>

#include "state/snapshot.h"

// A claimant is a container that runs on DRA claims. Whatever its pod's rules say, it has
// dedicated grants in its own name. Their CPUs belong to the claims, and not to the pod.

namespace qrmd {

bool is_claimant(const Pod& pod, std::string_view container);

// The containers in the ledger that run on the claim.
std::vector<ContainerId> claimants_of(const Snapshot& snapshot, const ResourceClaim& claim);

// The CPUs of all prepared claims.
CpuSet cpus_in_claims(const Snapshot& snapshot);

// The variables that tell a container where its claims are.
StringMap claim_environment(const Topology& topology, const CpuSet& cpus);

}  // namespace qrmd
