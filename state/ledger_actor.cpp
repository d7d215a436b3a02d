#include "state/ledger_actor.h"

#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

namespace qrmd {

caf::error exit_reason_of(std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return caf::make_error(caf::sec::runtime_error, std::string{error.what()});
  } catch (...) {
    return caf::sec::runtime_error;
  }
}

LedgerActor spawn_ledger(caf::actor_system& system, Ledger& ledger) {
  return system.spawn([&ledger](LedgerActor::pointer self) -> LedgerActor::behavior_type {
    self->set_exception_handler(exit_reason_of);
    return {[self, &ledger](Proposal& proposal) {
      auto outcome = ledger.commit(std::move(*proposal.snapshot));
      self->send(proposal.listener,
                 Verdict{proposal.ticket, std::move(outcome), ledger.snapshot()});
    }};
  });
}

}  // namespace qrmd
