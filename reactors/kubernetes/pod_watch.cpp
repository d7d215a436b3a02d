#include "reactors/kubernetes/pod_watch.h"

#include <utility>

namespace qrmd {

PodWatch::PodWatch(Client& client, const std::string& node, const Dispatcher& dispatcher,
                   Listener listener)
    : dispatcher_(dispatcher),
      listener_(std::move(listener)),
      watch_(client, "pods", "spec.nodeName=" + node, *this) {}

WatchedPodPtr PodWatch::find(const PodIntent& pod) const {
  const std::scoped_lock lock{mutex_};
  if (const auto found = pods_.find(pod.uid); found != pods_.end()) return found->second;
  for (const auto& [uid, watched] : pods_) {
    if (watched->stands_for(pod)) return watched;
  }
  return nullptr;
}

std::vector<WatchedPodPtr> PodWatch::all() const {
  const std::scoped_lock lock{mutex_};
  std::vector<WatchedPodPtr> pods;
  pods.reserve(pods_.size());
  for (const auto& [uid, pod] : pods_) pods.push_back(pod);
  return pods;
}

std::size_t PodWatch::size() const {
  const std::scoped_lock lock{mutex_};
  return pods_.size();
}

LentAmounts PodWatch::lent() const {
  const std::scoped_lock lock{mutex_};
  LentAmounts sum;
  for (const auto& [uid, pod] : pods_) {
    if (!pod->finished) sum = sum + pod->lent;
  }
  return sum;
}

std::optional<Instant> PodWatch::listed_at() const {
  const std::scoped_lock lock{mutex_};
  return listed_at_;
}

std::string PodWatch::trouble() const {
  const std::scoped_lock lock{mutex_};
  return trouble_;
}

void PodWatch::list_begins() { listing_.clear(); }

void PodWatch::listed(const Json& object) {
  const auto pod = read(object);
  listing_[pod->uid] = pod;
}

void PodWatch::list_ends(Instant began) {
  Pods before;
  {
    const std::scoped_lock lock{mutex_};
    before = std::exchange(pods_, std::exchange(listing_, {}));
    listed_at_ = began;
  }
  for (const auto& [uid, pod] : before) {
    if (!pods_.contains(uid)) listener_.pod_changed(*pod, true);
  }
  for (const auto& [uid, pod] : pods_) listener_.pod_changed(*pod, false);
  listener_.state_changed();
}

void PodWatch::changed(const Json& object) {
  const auto pod = read(object);
  {
    const std::scoped_lock lock{mutex_};
    pods_[pod->uid] = pod;
  }
  listener_.pod_changed(*pod, false);
}

void PodWatch::deleted(const Json& object) {
  const auto pod = read(object);
  {
    const std::scoped_lock lock{mutex_};
    pods_.erase(pod->uid);
  }
  listener_.pod_changed(*pod, true);
}

void PodWatch::troubled(const std::string& problem) {
  {
    const std::scoped_lock lock{mutex_};
    trouble_ = problem;
  }
  listener_.state_changed();
}

WatchedPodPtr PodWatch::read(const Json& object) const {
  return std::make_shared<const WatchedPod>(
      read_watched_pod(object, dispatcher_.snapshot()->machine()));
}

}  // namespace qrmd
