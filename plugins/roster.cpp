#include "plugins/roster.h"

#include <tuple>

#include "plugins/owner.h"
#include "state/request.h"

namespace qrmd {
namespace {

void remember_departure(Snapshot& proposal, const Pod& pod, Time now) {
  if (pod.rules().qos != QosClass::dedicated || !pod.rules().bound()) return;
  const Departures::Departure departure{pod.intent.name_space, pod.intent.name, now};
  auto& departures = proposal.departures.edit();
  for (const NumaId node : pod.nodes()) {
    if (pod.rules().binding == Binding::exclusive) {
      departures[node] = {.exclusive = departure};
    } else {
      departures[node].other = departure;
    }
  }
}

}  // namespace

Result<Pod> pod_for(const Snapshot& snapshot, const PodIntent& intent, Time now) {
  const Pod* known = snapshot.pods().find(intent.uid);
  if (known == nullptr) {
    if (snapshot.pods().size() >= most_pods) {
      return refuse(Cause::limit, "the node already has {} pods, which is the limit", most_pods);
    }
    Pod pod{.intent = intent, .serial = snapshot.next_serial(), .admitted = now};
    pod.intent.total = {};
    return pod;
  }
  Pod pod = *known;
  // One that was taken over from a kubelet learns its name here.
  if (pod.intent.name.empty()) {
    pod.intent.name_space = intent.name_space;
    pod.intent.name = intent.name;
  }
  return pod;
}

Result<> check_resize(const Snapshot& snapshot, const PodIntent& intent) {
  const Pod* known = snapshot.pods().find(intent.uid);
  if (known == nullptr) return {};
  const Rules& was = known->rules();
  if (was.qos != intent.rules.qos || was.binding != intent.rules.binding) {
    return refuse(Cause::fixed,
                  "it was admitted as {} with binding {}, and a resize cannot make it {} with "
                  "binding {}; replace the pod",
                  was.qos, was.binding, intent.rules.qos, intent.rules.binding);
  }
  const auto place = [](const Rules& it) {
    return std::tie(it.l3_domains, it.cpus, it.nodes, it.node_count);
  };
  if (place(was) == place(intent.rules)) return {};
  return refuse(Cause::fixed,
                "a resize cannot change the L3 domains, cpuset or NUMA nodes that it names; "
                "replace the pod");
}

Result<Container*> container_for(Pod& pod, const Container& container) {
  const auto known = std::ranges::find(pod.containers, container.name, &Container::name);
  if (known != pod.containers.end()) return &*known;
  if (pod.containers.size() >= most_containers) {
    return refuse(Cause::limit, "it has more than {} containers, which is the limit",
                  most_containers);
  }
  return &pod.containers.emplace_back(Container{container.name, container.role, container.index});
}

void forget_container(Snapshot& proposal, const ContainerId& id) {
  Pod pod = *proposal.pods().find(id.pod);
  drop_container(pod, id.name);
  pod.cpu.empty() && pod.memory.empty() ? proposal.erase(id.pod) : proposal.put(std::move(pod));
}

void remove_pod(Snapshot& proposal, const Pod& pod, Time now) {
  remember_departure(proposal, pod, now);
  proposal.erase(pod.intent.uid);
}

}  // namespace qrmd
