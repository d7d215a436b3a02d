#include "plugins/policy_actor.h"

#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "plugins/admission.h"

namespace qrmd {
namespace {

PolicyActor::behavior_type deciding(PolicyActor::pointer self, const Policies& policies) {
  self->set_exception_handler(exit_reason_of);
  return {[self, policies](const Order& order) {
    auto decision = decide(policies, *order.snapshot, *order.request, order.now);
    if (decision) {
      const auto proposed = std::make_shared<Snapshot>(std::move(*decision));
      self->send(order.ledger, Proposal{order.ticket, proposed, order.listener});
    } else {
      self->send(order.listener, Verdict{order.ticket, failure(decision)});
    }
  }};
}

}  // namespace

PolicyActor spawn_policy(caf::actor_system& system, const Policies& policies) {
  return system.spawn(deciding, policies);
}

}  // namespace qrmd
