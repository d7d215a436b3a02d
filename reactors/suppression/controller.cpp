#include "reactors/suppression/controller.h"

#include <algorithm>

#include "state/placement.h"

namespace qrmd {
namespace {

// A pod that has been let go is remembered for this many of its spells, and for long enough that
// the scheduler will have let it do harm again, if it is going to.
constexpr int probation = 2;
constexpr std::chrono::milliseconds shortest_probation{40};

// How long after a stall for memory no pod's CPU time is halved.
constexpr std::chrono::milliseconds reprieve{100};

const Pod* reclaimed_pod(const Snapshot& snapshot, const PodUid& uid) {
  const Pod* pod = snapshot.pods().find(uid);
  return pod != nullptr && pod->rules().qos == QosClass::reclaimed ? pod : nullptr;
}

}  // namespace

CpuSet granted_cpus(const Snapshot& snapshot, const Pod& pod) {
  CpuSet cpus;
  for (const Container& container : pod.containers) {
    cpus |= cpus_of(snapshot, pod, container.name).value_or(CpuSet{});
  }
  return cpus;
}

CpuSet SuppressionController::Hold::keep_off() const {
  CpuSet cpus;
  for (const CpuSet& place : places) cpus |= place;
  return cpus;
}

std::optional<CpuSet> SuppressionController::Hold::next_place(const CpuSet& cpus,
                                                              const Pressure& pressure) const {
  const CpuSet left = cpus - keep_off();
  const bool first_here = !pressure.contested.empty() && !keep_off().meets(pressure.cpus);
  const CpuSet& place = first_here ? pressure.contested : pressure.cpus;
  if (!place.meets(left) || place.contains(left)) return std::nullopt;
  return place;
}

// The oldest goes first, or a lasting conflict in one place would keep the pod out of all before
// it. One that lies within a later place waits for that one.
void SuppressionController::Hold::give_back_a_place() {
  auto place = places.begin();
  const auto covers = [&](const CpuSet& later) { return later.contains(*place); };
  while (std::any_of(place + 1, places.end(), covers)) ++place;
  places.erase(place);
}

// A kubelet may rewrite a cpuset, so the quota always says as much.
MilliCpu SuppressionController::Hold::allowance(const CpuSet& cpus) const {
  return std::max(least_cpu, MilliCpu{whole_cpus((cpus - keep_off()).size()).value >> halvings});
}

bool SuppressionController::press(const Snapshot& snapshot, const Pressure& pressure, Moment now) {
  if (reclaimed_pod(snapshot, pressure.victim) != nullptr) return false;
  if (pressure.stall == Stall::reclaim) {
    // The victim may be waiting for a killed pod's memory, which that pod frees only by running.
    for (auto& [uid, hold] : holds_) hold.halvings = 0;
    quotas_spared_until_ = now + reprieve;
    return false;
  }
  bool tightened = false;
  for (const PodUid& uid : pressure.offenders) {
    const Pod* pod = reclaimed_pod(snapshot, uid);
    const CpuSet cpus = pod == nullptr ? CpuSet{} : granted_cpus(snapshot, *pod);
    if (cpus.empty()) continue;
    Hold& hold = holds_[uid];
    if (hold.serial != pod->serial) hold = {.serial = pod->serial};
    tightened |= tighten(hold, cpus, pressure, now);
  }
  return tightened;
}

bool SuppressionController::tighten(Hold& hold, const CpuSet& cpus, const Pressure& pressure,
                                    Moment now) const {
  hold.calm_since = now;
  if (std::exchange(hold.easing, false)) hold.spells = std::min(2 * hold.spells, longest_spell);
  if (!hold.held()) {
    hold.since = now;
    hold.nodes = {};
  }
  // Harm that began before the last step says nothing of that step.
  if (hold.nodes.contains(pressure.node) && pressure.onset < hold.tightened) return false;
  hold.nodes.insert(pressure.node);

  if (const auto place = hold.next_place(cpus, pressure)) {
    hold.places.push_back(*place);
  } else if (now < quotas_spared_until_) {
    return false;
  } else if (hold.allowance(cpus) > least_cpu) {
    ++hold.halvings;
  } else {
    hold.persists = true;
    return false;
  }
  hold.tightened = now;
  return true;
}

Moment SuppressionController::due(const Hold& hold) const {
  const auto spell = calm_spell_ * hold.spells;
  return hold.calm_since + (hold.held() ? spell : std::max(probation * spell, shortest_probation));
}

void SuppressionController::relax(const Snapshot& snapshot, Moment now) {
  std::erase_if(holds_, [&](const auto& entry) {
    const auto& [uid, hold] = entry;
    const Pod* pod = reclaimed_pod(snapshot, uid);
    return pod == nullptr || pod->serial != hold.serial || (!hold.held() && now >= due(hold));
  });
  for (auto& [uid, hold] : holds_) {
    if (now < due(hold)) continue;
    if (hold.halvings > 0) {
      --hold.halvings;
    } else {
      hold.give_back_a_place();
    }
    // The step before this one did no harm, so the conflict may be over.
    if (std::exchange(hold.easing, true)) hold.spells = std::max(hold.spells / 2, 1);
    hold.persists = false;
    hold.calm_since = now;
  }
}

std::optional<Moment> SuppressionController::next_step() const {
  std::optional<Moment> next;
  for (const auto& [uid, hold] : holds_) next = std::min(next.value_or(Moment::max()), due(hold));
  return next;
}

void SuppressionController::for_each_held(const Snapshot& snapshot, auto visit) const {
  for (const auto& [uid, hold] : holds_) {
    const Pod* pod = reclaimed_pod(snapshot, uid);
    if (pod != nullptr && hold.held()) visit(uid, hold, granted_cpus(snapshot, *pod));
  }
}

Throttles SuppressionController::throttles(const Snapshot& snapshot) const {
  Throttles throttles;
  for_each_held(snapshot, [&](const PodUid& uid, const Hold& hold, const CpuSet& cpus) {
    throttles[uid] = {.cpu = hold.allowance(cpus), .period = period, .keep_off = hold.keep_off()};
  });
  return throttles;
}

Suppressions SuppressionController::suppressions(const Snapshot& snapshot) const {
  Suppressions suppressions;
  for_each_held(snapshot, [&](const PodUid& uid, const Hold& hold, const CpuSet& cpus) {
    const MilliCpu all = whole_cpus(std::max<std::size_t>(cpus.size(), 1));
    suppressions[uid] = {.level = 1 - static_cast<double>(hold.allowance(cpus).value) /
                                          static_cast<double>(all.value),
                         .nodes = hold.nodes,
                         .since = hold.since,
                         .pressure_persists = hold.persists};
  });
  return suppressions;
}

}  // namespace qrmd
