#include "host/nri/intents.h"

#include <algorithm>

#include "plugins/owner.h"
#include "reactors/kubernetes/watched_pod.h"

namespace qrmd::nri {
namespace {

const Container* container_in(const WatchedPod* spec, std::string_view name) {
  if (spec == nullptr) return nullptr;
  const auto found = std::ranges::find(spec->containers, name, &Container::name);
  return found == spec->containers.end() ? nullptr : &*found;
}

// The runtime's word is the newer in a resize, so the stated amounts only fill its gaps: requests
// for lent CPU, and for memory below the limit.
Requests merged_requests(const Sandbox& sandbox, const Instance& container,
                         const Requests& stated) {
  const bool may_be_lent = container.cpu.value == 0 && sandbox.pod.rules.qos != QosClass::dedicated;
  Requests requests{may_be_lent ? stated.cpu.value_or(MilliCpu{}) : container.cpu,
                    container.huge_pages};
  requests.memory[ordinary_pages] =
      sandbox.guaranteed ? container.memory_limit : ordinary(stated.memory);
  return requests;
}

bool requests_cpu(const Container* stated) {
  return stated != nullptr && stated->requests.cpu.value_or(MilliCpu{}) > MilliCpu{};
}

// Whether it has the CPU of its whole pod, although there is not that much left for it. A sandbox's
// total knows of no resize, so a Guaranteed container with any other amount is believed.
bool overdraws(const RuntimePod& pod, const Instance& container) {
  const std::optional<MilliCpu>& total = pod.sandbox.total.cpu;
  if (!total || container.cpu < *total) return false;
  if (container.cpu > *total) return !pod.sandbox.guaranteed;
  return std::ranges::any_of(pod.members, [&](const auto& entry) {
    const auto& [name, other] = entry;
    return name != container.name && !other.stopped && other.cpu > MilliCpu{};
  });
}

Requests requests_without_cpu(const Instance& container, const Requests& stated) {
  Requests requests{MilliCpu{}, container.huge_pages};
  requests.memory[ordinary_pages] = ordinary(stated.memory);
  return requests;
}

Requests total_of(const RuntimePod& pod, const Instance& asking, const WatchedPod& spec) {
  std::vector<Container> containers = spec.containers;
  for (Container& container : containers) {
    const auto member = pod.members.find(container.name);
    if (!requests_cpu(&container)) continue;
    if (container.name == asking.name) {
      container.requests = merged_requests(pod.sandbox, asking, container.requests);
    } else if (member != pod.members.end()) {
      container.requests = merged_requests(pod.sandbox, member->second, container.requests);
    }
  }
  return peak_requests(containers);
}

bool runs(const RuntimePod& pod, std::string_view name) {
  const auto member = pod.members.find(name);
  return member != pod.members.end() && !member->second.stopped;
}

// With nothing to go by, a container that comes while another runs is a sidecar.
Container guess(const RuntimePod& pod, const Instance& container) {
  const auto others = std::ranges::count_if(pod.members, [&](const auto& member) {
    return member.first != container.name && !member.second.stopped;
  });
  return {container.name, others == 0 ? Role::main : Role::sidecar,
          static_cast<std::uint32_t>(others)};
}

}  // namespace

Intent intent_of(const RuntimePod& pod, const Instance& container, const WatchedPod* spec,
                 const Pod* known) {
  const Container* stated = container_in(spec, container.name);
  if (stated == nullptr && known != nullptr) stated = known->container(container.name);
  const Container base = stated == nullptr ? guess(pod, container) : *stated;
  // Where a pod has resources of its own, the kubelet gives each container that requests none the
  // shares and limits of the whole pod.
  const bool shows_pods_amounts = spec != nullptr
                                      ? !requests_cpu(container_in(spec, container.name))
                                      : !requests_cpu(stated) && overdraws(pod, container);

  Intent intent{
      .pod = pod.sandbox.pod,
      .container = {.name = base.name,
                    .role = base.role,
                    .index = base.index,
                    .requests = shows_pods_amounts
                                    ? requests_without_cpu(container, base.requests)
                                    : merged_requests(pod.sandbox, container, base.requests),
                    .claims = container.claims}};
  // Lent capacity cannot pay for CPUs of one's own. The sandbox's total knows of no resize.
  const bool dedicated = intent.pod.rules.qos == QosClass::dedicated;
  if (spec != nullptr && (!dedicated || spec->lent == LentAmounts{})) {
    intent.pod.total = larger_of(intent.pod.total, total_of(pod, container, *spec));
  } else if (known == nullptr) {
    intent.pod.total = larger_of(intent.pod.total, pod.sandbox.total);
  }
  // The spec's containers do not add up to a request that only the pod makes.
  if (spec != nullptr && shows_pods_amounts && intent.pod.total.cpu == MilliCpu{}) {
    intent.pod.total = larger_of(intent.pod.total, pod.sandbox.total);
  }
  if (spec != nullptr) intent.pod.traits.priority = spec->priority;
  return intent;
}

std::vector<std::string> ended_in(const RuntimePod& pod, const WatchedPod* spec, const Pod* known) {
  std::vector<std::string> names;
  if (known == nullptr) return names;
  for (const Container& container : known->containers) {
    const Container* stated = container_in(spec, container.name);
    const bool lasts = stated != nullptr && stated->role != Role::init;
    if (!lasts && !runs(pod, container.name)) names.push_back(container.name);
  }
  return names;
}

}  // namespace qrmd::nri
