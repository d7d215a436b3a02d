#pragma once

#include "state/request.h"
#include "state/snapshot.h"

namespace qrmd {

// A pod taken over from a kubelet has its pins, but no name, rules or requests. This moves the pins
// of such pods from the proposal into the request, so that adopting it puts them back in full.
Adopt recall_pins(Snapshot& proposal, Adopt request);

}  // namespace qrmd
