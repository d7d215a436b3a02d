#include "plugins/policy.h"

#include <stdexcept>

namespace qrmd {

Pod Ask::granted_on(const NodeSet& nodes) const {
  Pod granted = pod;
  const auto fill = [&](auto& grant, const auto& request) {
    grant.qos = qos;
    grant.request = request;
    grant.nodes = nodes;
  };
  if (resource == Resource::cpu) {
    fill(grant_for(granted.cpu, owner), *requests.cpu);
  } else {
    fill(grant_for(granted.memory, owner), requests.memory);
  }
  return granted;
}

const Policy& policy_for(const Policies& policies, Resource resource) {
  const auto found = std::ranges::find(policies, resource, &Policy::resource);
  if (found == policies.end()) throw std::logic_error(fmt::format("no {} policy", resource));
  return **found;
}

void settle(const Policies& policies, Snapshot& proposal) {
  for (const auto& policy : policies) policy->settle(proposal);
}

}  // namespace qrmd
