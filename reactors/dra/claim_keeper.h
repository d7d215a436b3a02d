#pragma once

#include <set>

#include "reactors/dra/claim_reader.h"
#include "reactors/kubernetes/agenda.h"
#include "reactors/kubernetes/watched_pod.h"

namespace qrmd::dra {

// Keeps prepared claims in step with their objects, where a kubelet says nothing: it learns of a
// second pod that shares a claim, and frees a claim that was never unprepared. No watch can select
// a node's claims, so it reads one only when there is cause. For the loop's thread.
class ClaimKeeper {
 public:
  // A claim that no container uses is read again each `interval`.
  ClaimKeeper(Loop& loop, const ClaimReader& reader, Dispatcher& dispatcher, Milliseconds interval);

  void set_interval(Milliseconds interval) { interval_ = interval; }
  void ledger_changed();
  void pod_changed(const WatchedPod& pod, bool deleted);
  // The pod may have named a claim before it was known to share it.
  void pod_refused(const PodIntent& pod);

 private:
  void doubt(const ClaimUid& uid, Milliseconds delay = {});
  void read(const ClaimUid& uid);
  void follow(const ClaimUid& uid, const Result<ResourceClaim>& object);

  const ClaimReader& reader_;
  Dispatcher& dispatcher_;
  Milliseconds interval_;
  std::set<ClaimUid> unused_;
  RateLimit reads_{Milliseconds{200}, 10};
  Agenda<ClaimUid> agenda_;
};

}  // namespace qrmd::dra
