#pragma once

#include "host/status/history.h"
#include "state/dispatcher.h"
#include "state/pressure.h"

namespace qrmd::status {

// The subject of the shared events about the nodes that floating shared pods take memory from.
// That of the events about a pool is its name.
constexpr std::string_view open_memory = "open memory";

// Puts what the ledger and the suppressor do into words, for the history. Its work grows with the
// change: a pool that moves is one event, however many pods run in it.
class Chronicler final : private Observer {
 public:
  Chronicler(Dispatcher& dispatcher, History& history);
  Chronicler(const Chronicler&) = delete;
  Chronicler& operator=(const Chronicler&) = delete;
  ~Chronicler() override { dispatcher_.forget(*this); }

  // `held` is how pods are held back, now that the pressure has been answered.
  void pressed(const Pressure& pressure, const Suppressions& held);

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override;
  void refused(const PodIntent& pod, const Refusal& refusal) override;

  Dispatcher& dispatcher_;
  History& history_;
};

}  // namespace qrmd::status
