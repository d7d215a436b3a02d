#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>

#include "host/nri/context.h"
#include "host/nri/roster.h"
#include "reactors/pace.h"

namespace qrmd::nri {

// Keeps the ledger in step with the roster. No call waits for the ledger past its patience: what
// fails or is late is made up for in a later review. For one thread.
class Clerk {
 public:
  Clerk(const Context& context, Roster& roster);

  void set_patience(Milliseconds patience) { patience_ = patience; }

  // For a container that is not in the roster yet, or is there with its old amounts. Fails only
  // with the refusal of an explicit requirement.
  Result<> place(const RuntimePod& pod, Member& member, bool resize);
  void adopt(RuntimePod& pod);
  void adopt_all();
  void remove(const PodUid& uid);

  // Tries waiting containers again, and passes on what the pod watch has learnt.
  void review();
  // Whether the ledger has missed a change, so that a review is due even without news.
  bool behind() const { return behind_; }

 private:
  Result<SnapshotPtr> ask(Request request);
  std::shared_ptr<const WatchedPod> spec_of(const RuntimePod& pod) const;
  void list(RuntimePod& pod, const Snapshot& ledger, Adopt& request) const;
  void submit(Adopt request);
  void tell_shared(const PodIntent& pod, std::string_view container, std::string_view why) const;
  void count_standings();

  const Context& context_;
  Roster& roster_;
  Milliseconds patience_{};
  bool behind_ = false;
  prometheus::Counter& improvised_;
  prometheus::Family<prometheus::Gauge>& standings_;
};

}  // namespace qrmd::nri
