#include "state/snapshot.h"

#include <algorithm>

namespace qrmd {

void Snapshot::put(Pod pod) {
  if (const Pod* old = pods_.find(pod.intent.uid)) tally_.count(topology(), *old, -1);
  tally_.count(topology(), pod, 1);
  last_serial_ = std::max(last_serial_, pod.serial);
  touch(pod.intent.uid);
  pods_.put(std::move(pod));
}

void Snapshot::erase(const PodUid& uid) {
  const Pod* old = pods_.find(uid);
  if (old == nullptr) return;
  tally_.count(topology(), *old, -1);
  touch(uid);
  pods_.erase(touched_.back());
}

Snapshot Snapshot::propose() const {
  Snapshot proposal = *this;
  proposal.touched_.clear();
  return proposal;
}

void Snapshot::touch(const PodUid& uid) {
  if (touched_.empty() || touched_.back() != uid) touched_.push_back(uid);
}

}  // namespace qrmd
