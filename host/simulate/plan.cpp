#include "host/simulate/plan.h"

#include "plugins/admission.h"
#include "state/placement.h"

namespace qrmd {

void SeatingPlan::play(const ManifestPod& pod) {
  const auto& description = pod.description;
  Step step{description.name_space, description.name};
  if (snapshot_.pods().find(description.uid) != nullptr) step.action = Action::resize;
  if (pod.removed) step.action = Action::remove;
  const auto done = pod.removed ? carry_out(Remove{description.uid}) : admit(pod, step.action);
  if (!done) step.refusal = done.error();
  steps_.push_back(std::move(step));
}

Result<> SeatingPlan::admit(const ManifestPod& pod, Action action) {
  auto intent = read_intent(pod.description, snapshot_.machine());
  if (!intent) return failure(intent);
  if (pod.total.cpu) intent->total.cpu = pod.total.cpu;
  for (const auto& [page, bytes] : pod.total.memory) intent->total.memory[page] = bytes;
  if (auto done = carry_out(Admit{*intent, pod.containers}); !done) return done;

  const PodUid& uid = intent->uid;
  if (action == Action::admit) finished_[uid] = seats(*snapshot_.pods().find(uid), true);
  for (const auto& container : pod.containers) {
    if (container.role != Role::init) continue;
    if (auto done = carry_out(Finish{{uid, container.name}}); !done) return done;
  }
  return {};
}

Result<> SeatingPlan::carry_out(const Request& request) {
  // Time stands still, so that the same manifests always give the same plan.
  auto proposal = decide(policies_, snapshot_, request, Time{});
  if (!proposal) return failure(proposal);
  snapshot_ = std::move(*proposal);
  return {};
}

std::vector<Seat> SeatingPlan::seats(const Pod& pod, bool of_init_containers) const {
  std::vector<Seat> seats;
  for (const auto& container : pod.containers) {
    if ((container.role == Role::init) != of_init_containers) continue;
    seats.push_back({container.name, cpus_of(snapshot_, pod, container.name).value_or(CpuSet{}),
                     mems_of(snapshot_, pod, container.name).value_or(NodeSet{})});
  }
  return seats;
}

}  // namespace qrmd
