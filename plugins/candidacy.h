#pragma once

#include <optional>

#include "plugins/policy.h"

namespace qrmd {

// One owner's ask of one policy, with the view of the ledger that it refers to.
class Candidacy {
 public:
  // `pod` has the request noted in it, and the same grants as it has in `ledger`.
  Candidacy(const Policy& policy, const Snapshot& ledger, const Pod& pod, std::string_view owner,
            bool resize, Time now);
  Candidacy(const Candidacy&) = delete;
  Candidacy& operator=(const Candidacy&) = delete;

  Result<Hints> hints(bool brief = false) {
    ask_.brief = brief;
    return policy_.hints(ask_);
  }
  Costing costing() const { return policy_.costing(ask_); }
  Result<Pod> grant(const NodeSet& nodes) const { return policy_.grant(ask_, nodes); }
  const Ask& ask() const { return ask_; }

 private:
  const Policy& policy_;
  std::optional<Snapshot> without_;
  Ask ask_;
};

const Policy& policy_for(const Policies& policies, Resource resource);

// The pod as the ledger has it, or a new one. Refuses to change the class or binding in a resize.
Result<Pod> pod_for(const Snapshot& snapshot, const PodIntent& intent, bool resize, Time now);
// The pod's container of that name, added without requests if it is new.
Result<Container*> container_for(Pod& pod, const Container& container);

// Takes a container and its grants out of its pod, and a pod with no grant left out of the ledger.
void forget_container(Snapshot& proposal, const ContainerId& id);

}  // namespace qrmd
