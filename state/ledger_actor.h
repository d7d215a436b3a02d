#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/typed_actor.hpp>

#include "state/ledger.h"

namespace qrmd {

// The end of one try at a request.
struct Verdict {
  std::uint64_t ticket = 0;
  Result<Ledger::Outcome> outcome;
  SnapshotPtr ledger;  // Set when the outcome is `done`.
};
using VerdictListener = caf::typed_actor<caf::reacts_to<Verdict>>;

struct Proposal {
  std::uint64_t ticket = 0;
  std::shared_ptr<Snapshot> snapshot;
  VerdictListener listener;
};
using LedgerActor = caf::typed_actor<caf::reacts_to<Proposal>>;

// The reason that an actor gives its supervisor for an exception.
caf::error exit_reason_of(std::exception_ptr& exception);

// The ledger's one writer. The ledger must outlive it.
LedgerActor spawn_ledger(caf::actor_system& system, Ledger& ledger);

}  // namespace qrmd

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(qrmd::Verdict)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(qrmd::Proposal)
