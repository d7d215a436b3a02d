#include "plugins/separate.h"

#include "plugins/candidacy.h"
#include "plugins/owner.h"
#include "plugins/roster.h"

namespace qrmd {
namespace {

// Copies one resource's amounts. Only a resize lowers them.
void copy_amounts(Requests& into, const Requests& from, Resource resource, bool resize) {
  Requests part = resource == Resource::cpu ? Requests{from.cpu} : Requests{.memory = from.memory};
  if (!resize) part = larger_of(into, part);
  if (resource == Resource::memory) {
    for (const auto& [page_size, amount] : part.memory) into.memory[page_size] = amount;
  } else if (part.cpu) {
    into.cpu = part.cpu;
  }
}

// A container's request, noted in its pod.
struct Noted {
  Pod pod;
  std::string owner;
  std::optional<NodeSet> held;  // The nodes of the owner's grant, if it has one.
  bool met = false;             // Whether that grant already answers the request.
  bool follows = false;         // Whether the container only joins its main container's grant.
};

Result<Noted> note_request(const Snapshot& snapshot, Resource resource, const Intent& intent,
                           Time now) {
  const Container& container = intent.container;
  if (!container.requests.states(resource)) {
    return refuse(Cause::invalid, "the request names no amount of {}", resource);
  }
  if (intent.resize) {
    if (const auto allowed = check_resize(snapshot, intent.pod); !allowed) return failure(allowed);
  }
  auto pod = pod_for(snapshot, intent.pod, now);
  if (!pod) return failure(pod);
  copy_amounts(pod->intent.total, intent.pod.total, resource, intent.resize);
  if (container.name.empty()) {
    copy_amounts(pod->intent.total, container.requests, resource, intent.resize);
  } else if (const auto known = container_for(*pod, container)) {
    copy_amounts((*known)->requests, container.requests, resource, intent.resize);
  } else {
    return failure(known);
  }

  Noted noted{.owner = std::string{pod->owner_for(container.name)}};
  noted.follows = noted.owner.empty() && container.role != Role::main;
  const auto nodes_of = [](const auto* grant) {
    return grant ? std::optional{grant->nodes} : std::nullopt;
  };
  noted.held = resource == Resource::cpu ? nodes_of(pod->cpu_grant(noted.owner))
                                         : nodes_of(pod->memory_grant(noted.owner));
  noted.met =
      !intent.resize && !outgrows(*pod, noted.owner, resource, requests_of(*pod, noted.owner));
  noted.pod = std::move(*pod);
  return noted;
}

}  // namespace

Result<Hints> separate_hints(const Policy& policy, const Snapshot& snapshot, const Intent& intent,
                             Time now) {
  const auto noted = note_request(snapshot, policy.resource(), intent, now);
  if (!noted) return failure(noted);
  if (noted->follows) return {};
  if (noted->met) return noted->held->empty() ? Hints{} : Hints{{*noted->held, true}};
  return Candidacy{policy, snapshot, noted->pod, noted->owner, intent.resize, now}.hints();
}

Result<> allocate_separately(const Policy& policy, Snapshot& proposal, const Allocate& request,
                             Time now) {
  const Intent& intent = request.intent;
  if (const auto absent = request.nodes - proposal.topology().node_ids(); !absent.empty()) {
    return refuse(Cause::invalid, "the hint names NUMA nodes {}, but this machine has only {}",
                  absent, proposal.topology().node_ids());
  }
  auto noted = note_request(proposal, policy.resource(), intent, now);
  if (!noted) return failure(noted);
  const Rules& rules = noted->pod.rules();
  if (noted->owner.empty() && rules.ownership == Ownership::container) {
    return refuse(Cause::invalid, "each of its containers has a grant of its own, so ask for each");
  }
  const bool main_decides =
      rules.qos == QosClass::dedicated || (rules.bound() && rules.qos != QosClass::system);
  if (noted->follows && (intent.container.role == Role::init || (main_decides && !noted->held))) {
    return {};
  }

  Result<Pod> granted = noted->pod;
  if (!noted->met) {
    // A follower had no preference, so the kubelet's hint for it means nothing.
    granted = Candidacy{policy, proposal, noted->pod, noted->owner, intent.resize, now}.grant(
        noted->follows ? NodeSet{} : request.nodes);
  }
  // A sidecar that the grant cannot grow for still belongs beside its main container.
  if (!granted && noted->follows && noted->held && !intent.resize) granted = noted->pod;
  if (!granted) return failure(granted);
  proposal.put(std::move(*granted));
  return {};
}

}  // namespace qrmd
