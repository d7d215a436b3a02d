#include "plugins/admission.h"

#include "plugins/arrivals.h"
#include "plugins/binding.h"
#include "plugins/candidacy.h"
#include "plugins/dra.h"
#include "plugins/joint.h"
#include "plugins/owner.h"
#include "plugins/reconfigure.h"
#include "plugins/separate.h"
#include "plugins/unnamed.h"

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
    adopt_containers(policies, proposal, recall_pins(proposal, adopt), now);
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
    remember_departure(proposal, *pod, now);
    proposal.erase(remove.uid);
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

void settle(const Policies& policies, Snapshot& proposal) {
  for (const auto& policy : policies) policy->settle(proposal);
}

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

Recovery recover(const Policies& policies, const Snapshot& stored) {
  Recovery recovery{.proposal = stored.propose()};
  std::vector<Pod> pods;
  stored.pods().for_each([&](const Pod& pod) {
    pods.push_back(pod);
    recovery.proposal.erase(pod.intent.uid);
  });
  for (const auto& [uid, claim] : stored.claims()) recovery.proposal.erase_claim(uid);
  // Dedicated pods cannot move, so they have first call on what is left. Then the older do.
  std::ranges::sort(pods, {},
                    [](const Pod& pod) { return std::pair{pod.rules().qos, pod.serial}; });
  for (auto& pod : pods) {
    for (const auto& policy : policies) {
      for (auto& reason : policy->review(recovery.proposal, pod)) {
        recovery.dropped.push_back({pod.intent, std::move(reason)});
      }
    }
    if (!pod.cpu.empty() || !pod.memory.empty()) recovery.proposal.put(std::move(pod));
  }
  recover_claims(stored, recovery);
  settle(policies, recovery.proposal);
  return recovery;
}

}  // namespace qrmd
