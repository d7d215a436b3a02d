#pragma once

#include "state/refusal.h"
#include "state/snapshot.h"

// How pods and containers enter a proposal and leave it, whatever their grants.

namespace qrmd {

// The pod as the ledger has it, or a new one.
Result<Pod> pod_for(const Snapshot& snapshot, const PodIntent& intent, Time now);
// Refuses to change what was fixed when the pod was admitted, if it has been.
Result<> check_resize(const Snapshot& snapshot, const PodIntent& intent);
// The pod's container of that name, added without requests if it is new.
Result<Container*> container_for(Pod& pod, const Container& container);

// Takes a container and its grants out of its pod, and a pod with no grant left out of the ledger.
void forget_container(Snapshot& proposal, const ContainerId& id);
// A bound dedicated pod is remembered, so that its nodes can wait for it to return.
void remove_pod(Snapshot& proposal, const Pod& pod, Time now);

}  // namespace qrmd
