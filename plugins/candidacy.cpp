#include "plugins/candidacy.h"

#include "plugins/owner.h"

namespace qrmd {
namespace {

std::optional<Snapshot> without_grant(const Snapshot& ledger, const Pod& pod, Resource resource,
                                      std::string_view owner) {
  const auto covered = [&](const auto& grant) { return stands_for(pod, owner, grant.owner); };
  const bool cpu = resource == Resource::cpu;
  if (cpu ? std::ranges::none_of(pod.cpu, covered) : std::ranges::none_of(pod.memory, covered)) {
    return std::nullopt;
  }
  Pod rest = pod;
  cpu ? std::erase_if(rest.cpu, covered) : std::erase_if(rest.memory, covered);
  Snapshot others = ledger;
  others.put(std::move(rest));
  return others;
}

// Memory keeps the class that it was granted under, which may have been before CPUs were asked for.
QosClass class_for(const Pod& pod, Resource resource, std::string_view owner) {
  const MemoryGrant* held = resource == Resource::memory ? pod.memory_grant(owner) : nullptr;
  return held == nullptr ? class_of(pod, owner) : held->qos;
}

}  // namespace

Candidacy::Candidacy(const Policy& policy, const Snapshot& ledger, const Pod& pod,
                     std::string_view owner, bool resize, Time now)
    : policy_(policy),
      without_(without_grant(ledger, pod, policy.resource(), owner)),
      ask_{.others = without_ ? *without_ : ledger,
           .pod = pod,
           .owner = owner,
           .qos = class_for(pod, policy.resource(), owner),
           .requests = requests_of(pod, owner),
           .resize = resize && without_.has_value(),
           .now = now} {}

const Policy& policy_for(const Policies& policies, Resource resource) {
  const auto found = std::ranges::find(policies, resource, &Policy::resource);
  if (found == policies.end()) throw std::logic_error(fmt::format("no {} policy", resource));
  return **found;
}

Result<Pod> pod_for(const Snapshot& snapshot, const PodIntent& intent, bool resize, Time now) {
  const Pod* known = snapshot.pods().find(intent.uid);
  if (known == nullptr) {
    if (snapshot.pods().size() >= most_pods) {
      return refuse(Cause::limit, "the node already has {} pods, which is the limit", most_pods);
    }
    Pod pod{.intent = intent, .serial = snapshot.next_serial(), .admitted = now};
    pod.intent.total = {};
    return pod;
  }
  const Rules& was = known->rules();
  if (resize && (was.qos != intent.rules.qos || was.binding != intent.rules.binding)) {
    return refuse(Cause::fixed,
                  "it was admitted as {} with binding {}, and a resize cannot make it {} with "
                  "binding {}; replace the pod",
                  was.qos, was.binding, intent.rules.qos, intent.rules.binding);
  }
  const auto place = [](const Rules& it) {
    return std::tie(it.l3_domains, it.cpus, it.nodes, it.node_count);
  };
  if (resize && place(was) != place(intent.rules)) {
    return refuse(Cause::fixed,
                  "a resize cannot change the L3 domains, cpuset or NUMA nodes that it names; "
                  "replace the pod");
  }
  Pod pod = *known;
  // One that was taken over from a kubelet learns its name here.
  if (pod.intent.name.empty()) {
    pod.intent.name_space = intent.name_space;
    pod.intent.name = intent.name;
  }
  return pod;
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

}  // namespace qrmd
