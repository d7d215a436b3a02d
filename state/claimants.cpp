#include "state/claimants.h"

#include <algorithm>

#include "state/domains.h"

namespace qrmd {

bool is_claimant(const Pod& pod, std::string_view container) {
  const Container* known = pod.container(container);
  return known != nullptr && !known->claims.empty();
}

std::vector<ContainerId> claimants_of(const Snapshot& snapshot, const ResourceClaim& claim) {
  std::vector<ContainerId> claimants;
  for (const PodUid& uid : claim.pods) {
    const Pod* pod = snapshot.pods().find(uid);
    if (pod == nullptr) continue;
    for (const Container& container : pod->containers) {
      if (std::ranges::count(container.claims, claim.uid) > 0) {
        claimants.push_back({uid, container.name});
      }
    }
  }
  return claimants;
}

CpuSet cpus_in_claims(const Snapshot& snapshot) {
  CpuSet cpus;
  for (const auto& [uid, claim] : snapshot.claims()) cpus |= claim.cpus;
  return cpus;
}

StringMap claim_environment(const Topology& topology, const CpuSet& cpus) {
  return {{"QRMD_CPUS", cpus.list()}, {"QRMD_L3_DOMAINS", domain_names(topology, cpus)}};
}

}  // namespace qrmd
