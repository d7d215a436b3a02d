#pragma once

#include <vector>

#include "host/advisor/cpu_advisor.pb.h"
#include "state/snapshot.h"

// The ledger as advisors read it. Every pod is described in Katalyst's words, whatever its dialect.
// Both advisors hear of the same containers, since each makes the other forget any that it lacks.

namespace qrmd {

std::vector<advisorsvc::Container> describe_containers(const Pod& pod, Resource resource);
// Whether an advisor that knows the one has nothing to learn from the other.
bool same_to_advisors(const Pod* a, const Pod* b);

cpuadvisor::AdviceRequest cpu_advice_request(const Snapshot& snapshot);
cpuadvisor::Checkpoint cpu_checkpoint(const Snapshot& snapshot);
advisorsvc::AdviceRequest memory_advice_request(const Snapshot& snapshot);
advisorsvc::ContainerList container_list(const Snapshot& snapshot);

}  // namespace qrmd
