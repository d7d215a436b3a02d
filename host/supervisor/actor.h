#pragma once

#include <string>
#include <vector>

#include "host/supervisor/observers.h"
#include "plugins/policy_actor.h"
#include "plugins/recovery.h"

namespace qrmd {

struct Submission {
  std::shared_ptr<const Request> request;
  Dispatcher::Done done;
};
// Ends the actors once every submission has its answer.
struct Drain {};

using SupervisorActor =
    caf::typed_actor<caf::reacts_to<Submission>, caf::reacts_to<Verdict>, caf::reacts_to<Drain>>;

// Starts the policy actors and the ledger's, routes each request to one of them, and tries it again
// if it loses a race or its actor fails. The ledger and the observers must outlive it.
SupervisorActor spawn_supervisor(caf::actor_system& system, const Policies& policies,
                                 Ledger& ledger, Observers& observers, std::function<Time()> clock);

// Keeps each stored grant that the machine can still honour, and logs and returns the others.
std::expected<std::vector<Dropped>, std::string> restore(const Policies& policies, Ledger& ledger);

// One for each policy, then "admission" and "ledger".
std::vector<std::string> actor_names(const Policies& policies);

}  // namespace qrmd

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(qrmd::Submission)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(qrmd::Drain)
