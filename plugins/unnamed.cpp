#include "plugins/unnamed.h"

namespace qrmd {

Adopt recall_pins(Snapshot& proposal, Adopt request) {
  const Snapshot before = proposal;
  for (auto& [intent, cpus, mems] : request.containers) {
    const Pod* pod = before.pods().find(intent.pod.uid);
    if (pod == nullptr || !pod->intent.name.empty()) continue;
    if (const CpuGrant* grant = pod->cpu_grant(intent.container.name)) cpus = grant->cpus;
    if (const MemoryGrant* grant = pod->memory_grant(intent.container.name)) mems = grant->nodes;
    proposal.erase(intent.pod.uid);
  }
  return request;
}

}  // namespace qrmd
