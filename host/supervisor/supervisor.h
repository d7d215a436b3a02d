#pragma once

#include <expected>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "plugins/recovery.h"
#include "state/dispatcher.h"

namespace qrmd {

// Runs an actor for each policy, one for joint admission and one for the ledger, and restarts
// any that fails. Destroying it first answers every request that was submitted.
class Supervisor : public Dispatcher {
 public:
  // Takes the state folder for this process alone, opens its ledger, and keeps every grant that
  // the machine can still honour. Logs what it drops or sets aside.
  static std::expected<std::unique_ptr<Supervisor>, std::string> start(
      std::shared_ptr<const Machine> machine, Policies policies,
      const std::filesystem::path& state_dir);

  // "cpu", "memory", "admission" and "ledger".
  virtual std::vector<std::string> actors() const = 0;
  virtual const std::vector<Dropped>& dropped_at_start() const = 0;
  // Whether the ledger's last write failed.
  virtual bool store_failing() const = 0;
};

}  // namespace qrmd
