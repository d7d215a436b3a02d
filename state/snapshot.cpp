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

void Snapshot::put_claim(ResourceClaim claim) {
  erase_claim(claim.uid);
  tally_.count(claim, 1);
  ClaimUid uid = claim.uid;
  claims_.edit().emplace(std::move(uid), std::move(claim));
}

void Snapshot::erase_claim(const ClaimUid& uid) {
  const auto old = claims_->find(uid);
  if (old == claims_->end()) return;
  tally_.count(old->second, -1);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the edit may free the argument.
  const ClaimUid gone = uid;
  claims_.edit().erase(gone);
}

void Snapshot::set_machine(std::shared_ptr<const Machine> machine) {
  machine_ = std::move(machine);
  tally_ = Tally{topology()};
  pods_.for_each([&](const Pod& pod) { tally_.count(topology(), pod, 1); });
  for (const auto& [uid, claim] : *claims_) tally_.count(claim, 1);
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
