#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

#include "state/descriptor.h"
#include "state/refusal.h"
#include "state/snapshot.h"
#include "state/store.h"

namespace qrmd {

// The durable record of who has what. One thread at a time may change it, and any may read it.
class Ledger {
 public:
  // Takes the folder for this process alone. A damaged file is set aside, and its intact records
  // are carried over. Grants are loaded as they were stored, whether or not the machine has
  // changed.
  static std::expected<std::unique_ptr<Ledger>, std::string> open(
      const std::filesystem::path& folder, std::shared_ptr<const Machine> machine);

  SnapshotPtr snapshot() const;

  enum class Outcome : std::uint8_t { done, outdated };
  // Writes the proposal and then publishes it, unless the ledger has moved on since it was made.
  // One that changes nothing is not written. A refusal leaves the ledger as it was.
  Result<Outcome> commit(Snapshot proposal);

  // Checks the disk against memory before the next change, and puts it right.
  void distrust() { store_.reset(); }
  bool failing() const { return failing_; }

 private:
  Ledger(std::filesystem::path file, Descriptor lock, std::shared_ptr<const Machine> machine);
  std::expected<void, std::string> load();
  void publish(Snapshot snapshot);

  std::filesystem::path file_;
  Descriptor lock_;  // On the folder, until after the store has closed.
  std::unique_ptr<Store> store_;
  bool loaded_ = false;
  std::atomic<bool> failing_ = false;
  mutable std::mutex mutex_;
  SnapshotPtr current_;
};

}  // namespace qrmd
