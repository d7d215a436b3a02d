#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "reactors/kubernetes/agenda.h"
#include "reactors/kubernetes/pod_watch.h"
#include "state/dispatcher.h"

namespace qrmd {

// The value that Katalyst's `numa_bind_result` should have, given the one that the pod has now.
std::optional<std::string> bind_result(const Pod& pod, const std::optional<std::string>& current);

// Keeps that annotation true on the pods in the ledger.
class Annotator {
 public:
  Annotator(Client& client, const Dispatcher& dispatcher, const PodWatch& pods);

  void review_soon(const PodUid& uid) { agenda_.put(uid); }

 private:
  // The back-off spaces successes too, in case someone keeps undoing them.
  struct Writes {
    Backoff backoff;
    // The watch shows a write a moment later. Until it has news of the pod, this stands in.
    std::weak_ptr<const WatchedPod> written_over;
    std::optional<std::string> written;
  };

  void review(const PodUid& uid);
  void write(const PodUid& uid, const WatchedPodPtr& pod, const std::optional<std::string>& value);

  Client& client_;
  const Dispatcher& dispatcher_;
  const PodWatch& pods_;
  std::map<PodUid, Writes> writes_;
  bool sending_ = false;
  std::set<PodUid> waiting_;  // For the write in flight to end.
  FailureLog failures_;
  Agenda<PodUid> agenda_;
};

}  // namespace qrmd
