#include "plugins/separate.h"

#include "plugins/candidacy.h"
#include "plugins/owner.h"

namespace qrmd {
namespace {

// Copies one resource's amounts. Only a resize lowers them.
void note(Requests& into, const Requests& from, Resource resource, bool resize) {
  Requests part = resource == Resource::cpu ? Requests{from.cpu} : Requests{.memory = from.memory};
  if (!resize) part = larger_of(into, part);
  if (resource == Resource::cpu && part.cpu) into.cpu = part.cpu;
  if (resource == Resource::cpu) return;
  for (const auto& [page_size, amount] : part.memory) into.memory[page_size] = amount;
}

// A container's request, noted in its pod.
struct Arrival {
  Pod pod;
  std::string owner;
  std::optional<NodeSet> held;  // The nodes of the owner's grant, if it has one.
  bool met = false;             // Whether that grant already answers the request.
  bool follows = false;         // Whether the container only joins its main container's grant.
};

Result<Arrival> arrive(const Snapshot& snapshot, Resource resource, const Intent& intent,
                       Time now) {
  const Container& container = intent.container;
  if (!container.requests.states(resource)) {
    return refuse(Cause::invalid, "the request names no amount of {}", resource);
  }
  auto pod = pod_for(snapshot, intent.pod, intent.resize, now);
  if (!pod) return failure(pod);
  note(pod->intent.total, intent.pod.total, resource, intent.resize);
  if (container.name.empty()) {
    note(pod->intent.total, container.requests, resource, intent.resize);
  } else if (const auto noted = container_for(*pod, container)) {
    note((*noted)->requests, container.requests, resource, intent.resize);
  } else {
    return failure(noted);
  }

  Arrival arrival{.owner = std::string{pod->owner_for(container.name)}};
  arrival.follows = arrival.owner.empty() && container.role != Role::main;
  const Requests requests = requests_of(*pod, arrival.owner);
  if (const auto* cpu = pod->cpu_grant(arrival.owner); cpu && resource == Resource::cpu) {
    arrival.held = cpu->nodes;
    arrival.met = cpu->request >= *requests.cpu;
  }
  if (const auto* memory = pod->memory_grant(arrival.owner);
      memory && resource == Resource::memory) {
    arrival.held = memory->nodes;
    arrival.met = !exceeds(requests.memory, memory->request);
  }
  arrival.met = arrival.met && !intent.resize;
  arrival.pod = std::move(*pod);
  return arrival;
}

}  // namespace

Result<Hints> separate_hints(const Policy& policy, const Snapshot& snapshot, const Intent& intent,
                             Time now) {
  const auto arrival = arrive(snapshot, policy.resource(), intent, now);
  if (!arrival) return failure(arrival);
  if (arrival->follows) return {};
  if (arrival->met) return arrival->held->empty() ? Hints{} : Hints{{*arrival->held, true}};
  return Candidacy{policy, snapshot, arrival->pod, arrival->owner, intent.resize, now}.hints();
}

Result<> allocate_separately(const Policy& policy, Snapshot& proposal, const Allocate& request,
                             Time now) {
  const Intent& intent = request.intent;
  if (const auto absent = request.nodes - proposal.topology().node_ids(); !absent.empty()) {
    return refuse(Cause::invalid, "the hint names NUMA nodes {}, but this machine has only {}",
                  absent, proposal.topology().node_ids());
  }
  auto arrival = arrive(proposal, policy.resource(), intent, now);
  if (!arrival) return failure(arrival);
  const Rules& rules = arrival->pod.rules();
  if (arrival->owner.empty() && rules.ownership == Ownership::container) {
    return refuse(Cause::invalid, "each of its containers has a grant of its own, so ask for each");
  }
  const bool main_decides =
      rules.qos == QosClass::dedicated || (rules.bound() && rules.qos != QosClass::system);
  if (arrival->follows &&
      (intent.container.role == Role::init || (main_decides && !arrival->held))) {
    return {};
  }

  Result<Pod> granted = arrival->pod;
  if (!arrival->met) {
    // A follower had no preference, so the kubelet's hint for it means nothing.
    granted = Candidacy{policy, proposal, arrival->pod, arrival->owner, intent.resize, now}.grant(
        arrival->follows ? NodeSet{} : request.nodes);
  }
  // A sidecar that the grant cannot grow for still belongs beside its main container.
  if (!granted && arrival->follows && arrival->held && !intent.resize) granted = arrival->pod;
  if (!granted) return failure(granted);
  proposal.put(std::move(*granted));
  return {};
}

}  // namespace qrmd
