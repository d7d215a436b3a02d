#pragma once

#include "plugins/policy.h"
#include "state/ledger_actor.h"

namespace qrmd {

// One try at a request.
struct Order {
  std::uint64_t ticket = 0;
  std::shared_ptr<const Request> request;
  SnapshotPtr snapshot;
  Time now;
  LedgerActor ledger;
  VerdictListener listener;
};
using PolicyActor = caf::typed_actor<caf::reacts_to<Order>>;

// Decides each order, and hands the proposal to the ledger or the refusal to the listener. It keeps
// nothing between orders, so a new one can take its place at any time.
PolicyActor spawn_policy(caf::actor_system& system, const Policies& policies);

}  // namespace qrmd

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(qrmd::Order)
