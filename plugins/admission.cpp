#include "plugins/admission.h"

#include "plugins/adoption.h"
#include "plugins/arrival.h"
#include "plugins/dra.h"
#include "plugins/joint.h"
#include "plugins/owner.h"
#include "plugins/recovery.h"
#include "plugins/roster.h"
#include "plugins/separate.h"

namespace qrmd {
namespace {

// Carries one request out on a proposal.
struct Deciding {
  const Policies& policies;
  Snapshot& proposal;
  const Request& request;
  Time now;

  Result<> operator()(const Allocate& allocate) const {
    return allocate_separately(policy_for(policies, allocate.resource), proposal, allocate, now);
  }

  Result<> operator()(const Admit& admit) const {
    return admit_jointly(policies, proposal, admit, now);
  }

  Result<> operator()(const Place& place) const {
    return place_container(policies, proposal, place, now);
  }

  Result<> operator()(const Adopt& adopt) const {
    adopt_containers(policies, proposal, adopt, now);
    return {};
  }

  Result<> operator()(const Prepare& prepare) const {
    return prepare_claim(proposal, prepare.claim);
  }

  Result<> operator()(const Unprepare& unprepare) const {
    unprepare_claim(proposal, unprepare.uid);
    return {};
  }

  Result<> operator()(const Finish& finish) const {
    const auto& [uid, name] = finish.container;
    const Pod* known = proposal.pods().find(uid);
    if (known != nullptr && is_init(*known, name)) forget_container(proposal, finish.container);
    return {};
  }

  Result<> operator()(const Remove& remove) const {
    const Pod* pod = proposal.pods().find(remove.uid);
    if (pod == nullptr || (remove.serial && pod->serial != *remove.serial)) return {};
    remove_pod(proposal, *pod, now);
    return {};
  }

  Result<> operator()(const Reconfigure& wanted) const {
    return reconfigure(policies, proposal, wanted.machine);
  }

  Result<> operator()(const SetTraits& set) const {
    if (const Pod* known = proposal.pods().find(set.uid)) {
      Pod pod = *known;
      pod.intent.traits = set.traits;
      proposal.put(std::move(pod));
    }
    return {};
  }

  template <class Advice>
  Result<> operator()(const Advice& /*advice*/) const {
    for (const auto& policy : policies) {
      if (auto heeded = policy->heed(proposal, request); !heeded) return heeded;
    }
    return {};
  }
};

}  // namespace

Result<Hints> hints_for(const Policies& policies, const Snapshot& snapshot, Resource resource,
                        const Intent& intent, Time now) {
  return separate_hints(policy_for(policies, resource), snapshot, intent, now);
}

Result<Snapshot> decide(const Policies& policies, const Snapshot& snapshot, const Request& request,
                        Time now) {
  Snapshot proposal = snapshot.propose();
  const auto done = std::visit(Deciding{policies, proposal, request, now}, request);
  if (!done) return failure(done);
  settle(policies, proposal);
  return proposal;
}

}  // namespace qrmd
