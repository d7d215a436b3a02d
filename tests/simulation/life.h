#pragma once

#include <filesystem>
#include <memory>

#include "plugins/recovery.h"
#include "state/dispatcher.h"

namespace qrmd {

// One life of the daemon's core: the real actors and ledger, on a scheduler that runs an actor only
// when told to. Destroying it first answers every request.
class Life {
 public:
  static std::unique_ptr<Life> start(const std::filesystem::path& state_dir,
                                     std::shared_ptr<const Machine> machine,
                                     const Policies& policies, Observer& observer,
                                     std::function<Time()> clock);
  virtual ~Life() = default;

  virtual SnapshotPtr snapshot() const = 0;
  virtual const std::vector<Dropped>& dropped_at_start() const = 0;
  virtual void submit(Request request, Dispatcher::Done done) = 0;

  // How many actors have mail. The next two name one of them by its position.
  virtual std::size_t runnable() const = 0;
  // Lets it handle one message.
  virtual void run(std::size_t actor) = 0;
  // Ends it with its mail unread. The supervisor itself is spared.
  virtual void kill(std::size_t actor) = 0;
};

}  // namespace qrmd
