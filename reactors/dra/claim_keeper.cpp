#include "reactors/dra/claim_keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "state/claimants.h"

namespace qrmd::dra {
namespace {

// Time for a kubelet to start a new claim's container, or to unprepare an old claim.
constexpr Milliseconds settling{1000};

bool reserved_for(const ResourceClaim& claim, const PodUid& pod) {
  return std::ranges::count(claim.pods, pod) > 0;
}

}  // namespace

ClaimKeeper::ClaimKeeper(Loop& loop, const ClaimReader& reader, Dispatcher& dispatcher,
                         Milliseconds interval)
    : reader_(reader),
      dispatcher_(dispatcher),
      interval_(interval),
      agenda_(loop, [this](const ClaimUid& uid) { read(uid); }) {
  const auto snapshot = dispatcher_.snapshot();
  for (const auto& [uid, claim] : snapshot->claims()) doubt(uid);
}

void ClaimKeeper::ledger_changed() {
  const auto snapshot = dispatcher_.snapshot();
  const auto before = std::exchange(unused_, {});
  for (const auto& [uid, claim] : snapshot->claims()) {
    if (!claimants_of(*snapshot, claim).empty()) continue;
    unused_.insert(uid);
    if (!before.contains(uid)) doubt(uid, settling);
  }
}

void ClaimKeeper::pod_changed(const WatchedPod& pod, bool deleted) {
  const auto snapshot = dispatcher_.snapshot();
  for (const auto& [uid, claim] : snapshot->claims()) {
    if (claim.name_space != pod.name_space) continue;
    const bool ended = deleted || pod.finished;
    if (reserved_for(claim, pod.uid)) {
      if (ended) doubt(uid, settling);
    } else if (!ended && std::ranges::count(pod.claim_names, claim.name) > 0) {
      doubt(uid);
    }
  }
}

void ClaimKeeper::pod_refused(const PodIntent& pod) {
  const auto snapshot = dispatcher_.snapshot();
  for (const auto& [uid, claim] : snapshot->claims()) {
    if (claim.name_space == pod.name_space && !reserved_for(claim, pod.uid)) doubt(uid);
  }
}

void ClaimKeeper::doubt(const ClaimUid& uid, Milliseconds delay) {
  agenda_.put(uid, std::max(Steady::now() + delay, reads_.ready()));
}

void ClaimKeeper::read(const ClaimUid& uid) {
  const auto snapshot = dispatcher_.snapshot();
  const auto held = snapshot->claims().find(uid);
  if (held == snapshot->claims().end()) return;
  // Claims that fall due together run up no debt, which would delay a pod that waits for one.
  if (const Instant now = Steady::now(); reads_.ready() <= now) reads_.acted(now);
  reader_.read({uid, held->second.name_space, held->second.name},
               std::bind_front(&ClaimKeeper::follow, this, uid));
}

void ClaimKeeper::follow(const ClaimUid& uid, const Result<ResourceClaim>& object) {
  const auto snapshot = dispatcher_.snapshot();
  const auto held = snapshot->claims().find(uid);
  if (held == snapshot->claims().end()) return;
  const ResourceClaim& claim = held->second;
  const bool used = !claimants_of(*snapshot, claim).empty();
  const auto unheeded = [](const Result<SnapshotPtr>& /*unused*/) {};
  if (object &&
      *object != ResourceClaim{uid, claim.name_space, claim.name, claim.pods, claim.shares}) {
    dispatcher_.submit(Prepare{*object}, unheeded);
  } else if (!object && object.error().cause == Cause::stale && !used) {
    spdlog::info("freeing claim {}: {}", quote(claim.name_space + "/" + claim.name),
                 object.error().message);
    dispatcher_.submit(Unprepare{uid}, unheeded);
  }
  if (!used || (!object && object.error().cause == Cause::internal)) doubt(uid, interval_);
}

}  // namespace qrmd::dra
