#include "state/ledger_actor.h"

#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

namespace qrmd {
namespace {

LedgerActor::behavior_type committing(LedgerActor::pointer self, Ledger* ledger) {
  self->set_exception_handler(exit_reason_of);
  return {[self, ledger](Proposal& proposal) {
    auto outcome = ledger->commit(std::move(*proposal.snapshot));
    self->send(proposal.listener, Verdict{proposal.ticket, std::move(outcome), ledger->snapshot()});
  }};
}

}  // namespace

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
  // Without an argument, CAF 0.17 dereferences a null pointer to its empty list of them.
  return system.spawn(committing, &ledger);
}

}  // namespace qrmd
