#pragma once

#include <map>
#include <optional>
#include <set>

#include "metrics/pod_cgroups.h"
#include "reactors/events/event_writer.h"
#include "reactors/kubernetes/agenda.h"
#include "reactors/kubernetes/node_watch.h"
#include "reactors/kubernetes/pod_watch.h"
#include "reactors/pods/fate.h"
#include "state/dispatcher.h"

namespace qrmd {

// Brings the ledger in line with the watched pods: frees the grants of those that have ended, and
// passes on the changed traits of those that run.
class Collector {
 public:
  struct Parts {
    Loop& loop;
    Dispatcher& dispatcher;
    PodWatch& pods;
    const NodeWatch& node;
    EventWriter& events;
    std::optional<PodCgroups> cgroups;
    Milliseconds grace;
  };

  Collector(Parts parts, prometheus::Registry& registry);

  void review_soon(const PodUid& uid) { agenda_.put(uid); }
  void set_grace(Milliseconds grace) {
    parts_.grace = grace;
    lists_ = {grace, 1};
  }
  void note_deleted(const PodUid& uid);
  void note_granted_again(const PodUid& uid);

 private:
  // One life of a pod in the ledger.
  struct Life {
    std::uint64_t serial = 0;
    Evidence evidence;
    std::optional<Instant> lingering_since;
    std::optional<Fate> freeing;
    std::size_t complaint = 0;  // A hash of the last one about its annotations.
    Backoff removals;
    Backoff updates;
  };

  Life& life_of(const Pod& pod);
  void close_life(const PodUid& uid);
  void review(const PodUid& uid);
  void ask_for_list(const PodUid& uid);
  void free(const Pod& pod, Life& life, Fate fate);
  void follow_traits(const Pod& pod, Life& life, const WatchedPod& watched);
  void submit(const PodUid& uid, Request request, Backoff& backoff);

  Parts parts_;
  prometheus::Family<prometheus::Counter>& collected_;
  std::map<PodUid, Life> lives_;
  std::set<PodUid> restarted_;  // Static pods whose mirrors may speak of an earlier life.
  RateLimit lists_;
  Agenda<PodUid> agenda_;
};

}  // namespace qrmd
