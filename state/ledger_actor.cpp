#include "state/ledger_actor.h"

#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

namespace qrmd {

LedgerActor spawn_ledger(caf::actor_system& system, Ledger& ledger) {
  return system.spawn([&ledger](LedgerActor::pointer self) -> LedgerActor::behavior_type {
    return {[self, &ledger](Proposal& proposal) {
      auto outcome = ledger.commit(std::move(*proposal.snapshot));
      self->send(proposal.listener,
                 Verdict{proposal.ticket, std::move(outcome), ledger.snapshot()});
    }};
  });
}

}  // namespace qrmd
