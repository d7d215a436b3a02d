#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "reactors/kubernetes/watch.h"
#include "reactors/kubernetes/watched_pod.h"
#include "state/dispatcher.h"

namespace qrmd {

using WatchedPodPtr = std::shared_ptr<const WatchedPod>;

// This node's pods, as the API server last showed them. Its const functions are thread-safe and
// never wait for the server.
class PodWatch : private Watch::Reader {
 public:
  // Called on the loop's thread, once the cache shows the news. They may only note it.
  struct Listener {
    std::function<void(const WatchedPod& pod, bool deleted)> pod_changed;
    std::function<void()> state_changed;  // A list ended, or trouble began or ended.
  };

  PodWatch(Client& client, const std::string& node, const Dispatcher& dispatcher,
           Listener listener);

  // The pod that the node knows by this intent: itself, or a static pod's mirror.
  WatchedPodPtr find(const PodIntent& pod) const;
  std::vector<WatchedPodPtr> all() const;
  std::size_t size() const;
  // The lent capacity that the pods which have not finished request.
  LentAmounts lent() const;
  // When the last whole list began.
  std::optional<Instant> listed_at() const;
  // Why the cache may be behind. Empty while the watch is live.
  std::string trouble() const;

  // For the loop's thread.
  void relist() { watch_.relist(); }

 private:
  using Pods = std::map<PodUid, WatchedPodPtr>;

  void list_begins() override;
  void listed(const Json& object) override;
  void list_ends(Instant began) override;
  void changed(const Json& object) override;
  void deleted(const Json& object) override;
  void troubled(const std::string& problem) override;

  WatchedPodPtr read(const Json& object) const;

  const Dispatcher& dispatcher_;
  Listener listener_;
  Pods listing_;

  // Only the loop's thread writes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  Pods pods_;
  std::optional<Instant> listed_at_;
  std::string trouble_ = "the first list has not come yet";

  Watch watch_;
};

}  // namespace qrmd
