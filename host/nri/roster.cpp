#include "host/nri/roster.h"

#include "state/placement.h"

namespace qrmd::nri {

RuntimePod* Roster::find(const PodUid& uid) {
  const auto found = pods_.find(uid);
  return found == pods_.end() ? nullptr : &found->second;
}

Member* Roster::find(const PodUid& uid, std::string_view name, std::string_view id) {
  RuntimePod* pod = find(uid);
  if (pod == nullptr) return nullptr;
  const auto found = pod->members.find(name);
  return found == pod->members.end() || found->second.id != id ? nullptr : &found->second;
}

RuntimePod& Roster::enter(Sandbox sandbox) {
  RuntimePod& pod = pods_[sandbox.pod.uid];
  if (pod.sandbox.id != sandbox.id) pod.members.clear();
  pod.sandbox = std::move(sandbox);
  return pod;
}

Member& Roster::enter(RuntimePod& pod, Member member) {
  ids_.set(pod.sandbox.pod.uid, member.name, member.id);
  doubt(pod.sandbox.pod.uid);
  Member& place = pod.members[member.name];
  place = std::move(member);
  return place;
}

void Roster::erase(const PodUid& uid) {
  ids_.forget(uid);
  in_doubt_.erase(uid);
  pods_.erase(uid);
}

void Roster::clear() {
  for (const auto& [uid, pod] : pods_) ids_.forget(uid);
  pods_.clear();
  in_doubt_.clear();
  all_in_doubt_ = true;
}

void Roster::settle_doubts(SnapshotPtr ledger, ThrottlesPtr throttles,
                           const std::function<bool(const PodUid&, RuntimePod&)>& settle) {
  if (!all_in_doubt_) note_news(*ledger, *throttles);
  ledger_ = std::move(ledger);
  throttles_ = std::move(throttles);
  if (!all_in_doubt_) {
    std::erase_if(in_doubt_, [&](const PodUid& uid) { return settle(uid, pods_.at(uid)); });
    return;
  }
  in_doubt_.clear();
  all_in_doubt_ = false;
  for (auto& [uid, pod] : pods_) all_in_doubt_ |= !settle(uid, pod);
}

void Roster::doubt(const PodUid& uid) {
  if (!all_in_doubt_ && pods_.contains(uid)) in_doubt_.insert(uid);
}

void Roster::note_news(const Snapshot& ledger, const Throttles& throttles) {
  if (&throttles != throttles_.get()) {
    for (const auto& [uid, throttle] : throttles) doubt(uid);
    for (const auto& [uid, throttle] : *throttles_) doubt(uid);
  }
  if (&ledger == ledger_.get()) return;
  // A snapshot names only the pods of its own change.
  all_in_doubt_ =
      ledger.revision() != ledger_->revision() + 1 || moves_bystanders(*ledger_, ledger);
  for (const PodUid& uid : ledger.touched()) doubt(uid);
}

bool Census::add(Sandbox sandbox) {
  std::string id = sandbox.id;
  sandboxes_.insert_or_assign(std::move(id), std::move(sandbox));
  return within_limit();
}

bool Census::add(std::string sandbox_id, Instance instance, bool started) {
  containers_.push_back({std::move(sandbox_id), std::move(instance), started});
  return within_limit();
}

void Census::replace(Roster& roster) && {
  roster.clear();
  // A runtime lists the sandboxes of pods that have ended too. One that is between two lives of its
  // container still has a process.
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox.has_process) roster.enter(sandbox);
  }
  // Of two containers with one name, the one that was never started is left over.
  for (const bool started : {false, true}) {
    for (Listed& listed : containers_) {
      const auto sandbox = sandboxes_.find(listed.sandbox_id);
      if (listed.started != started || sandbox == sandboxes_.end()) continue;
      roster.enter(roster.enter(sandbox->second), {std::move(listed.instance)});
    }
  }
}

}  // namespace qrmd::nri
