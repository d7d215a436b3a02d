#pragma once

#include <functional>

#include "state/refusal.h"
#include "state/request.h"
#include "state/snapshot.h"

namespace qrmd {

// Hears what the actors do. Calls come on their threads and on the doors', so they must be
// thread-safe and quick: note the work and do it elsewhere.
class Observer {
 public:
  virtual ~Observer() = default;

  // `after.touched()` lists the pods whose records may differ. Pools may have moved others.
  virtual void changed(const SnapshotPtr& /*before*/, const SnapshotPtr& /*after*/) {}
  // A door has asked for what the pod already had, so the pod is still wanted.
  virtual void granted_again(const PodUid& /*uid*/) {}
  virtual void refused(const PodIntent& /*pod*/, const Refusal& /*refusal*/) {}
  virtual void restarted(std::string_view /*actor*/) {}
};

// The way to the policies and the ledger, for doors, advisors and reactors. Thread-safe.
class Dispatcher {
 public:
  // Gets the ledger with the change in it, once that is on disk.
  using Done = std::function<void(Result<SnapshotPtr>)>;

  virtual ~Dispatcher() = default;

  // The ledger now. It holds every change that has been acknowledged.
  virtual SnapshotPtr snapshot() const = 0;

  // Changes nothing, so it runs on the caller's thread.
  virtual Result<Hints> hints(Resource resource, const Intent& intent) = 0;

  // Returns at once. `done` is called exactly once, on an actor's thread, and must not block.
  // The requests for one pod take effect in the order submitted.
  virtual void submit(Request request, Done done) = 0;

  // Reports a pod that a door refused before it could make an intent of it.
  virtual void report(const PodIntent& pod, const Refusal& refusal) = 0;

  // The observer is called until it is forgotten, and never after `forget` returns.
  virtual void observe(Observer& observer) = 0;
  virtual void forget(Observer& observer) = 0;

  // Submits and waits. Not for an actor's or a door's thread.
  Result<SnapshotPtr> ask(Request request);
};

}  // namespace qrmd
