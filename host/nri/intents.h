#pragma once

#include "host/nri/roster.h"
#include "state/pod.h"

// NRI shows no pod spec. What it lacks comes from the API server's pod if the watch has it already,
// or else from what the ledger learnt before. Either may be null.

namespace qrmd::nri {

Intent intent_of(const RuntimePod& pod, const Instance& container, const WatchedPod* spec,
                 const Pod* known);

// The ledger's containers that do not run, and that the spec does not say will run again.
std::vector<std::string> ended_in(const RuntimePod& pod, const WatchedPod* spec, const Pod* known);

}  // namespace qrmd::nri
