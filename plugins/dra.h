#pragma once

#include <vector>

#include "plugins/recovery.h"

// DRA claims, and the containers that run on them.

namespace qrmd {

Result<> prepare_claim(Snapshot& proposal, const ResourceClaim& claim);
// Its claimants have ended by then, and leave the ledger with it.
void unprepare_claim(Snapshot& proposal, const ClaimUid& uid);

// Whether the container names claims, or already runs on some.
bool runs_on_claims(const Snapshot& snapshot, const Intent& intent);
// Gives such a container the CPUs of its claims, and memory beside them. Anyone can name a claim,
// so each must be prepared, and reserved for the pod. A refusal changes nothing.
Result<> place_claimant(const Policies& policies, Snapshot& proposal, const Place& request,
                        Time now);

// Carries over the stored claims whose CPUs are still to be had. `recovery` holds the pods.
void recover_claims(const Snapshot& stored, Recovery& recovery);

}  // namespace qrmd
