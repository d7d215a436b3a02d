#include "host/advisor/reports.h"

#include <ranges>

#include "host/advisor/protocol.h"
#include "state/placement.h"

namespace qrmd {
namespace {

using WireStrings = google::protobuf::Map<std::string, std::string>;

auto reported(const Pod& pod) {
  return pod.containers | std::views::filter([&pod](const Container& container) {
           if (container.role == Role::init || container.name.empty()) return false;
           if (pod.cpu_grant(container.name) && container.requests.cpu) return true;
           // An advisor could make nothing of a dedicated container without CPUs.
           const MemoryGrant* memory = pod.memory_grant(container.name);
           return memory != nullptr && memory->qos != QosClass::dedicated;
         });
}

// A container that holds memory alone is described as if its CPUs were where its memory is.
CpuGrant grant_of(const Pod& pod, const Container& container) {
  if (const CpuGrant* grant = pod.cpu_grant(container.name)) return *grant;
  const MemoryGrant& memory = *pod.memory_grant(container.name);
  return {.qos = memory.qos, .nodes = memory.nodes};
}

// What qrmd decided replaces whatever the pod itself said under the same keys.
void annotate(WireStrings& annotations, const Pod& pod, const CpuGrant& grant) {
  const auto& enhancements = pod.intent.traits.enhancements;
  const auto tolerance = pod.intent.traits.suppression_tolerance;
  const Rules& rules = pod.rules();
  annotations.insert(enhancements.begin(), enhancements.end());
  const auto set = [&](const char* key, bool applies, std::string value) {
    if (applies) {
      annotations[key] = std::move(value);
    } else {
      annotations.erase(key);
    }
  };
  const bool dedicated = grant.qos == QosClass::dedicated;
  const bool placed = !grant.nodes.empty();
  // Katalyst's advisor gives blocks only to those dedicated containers that are bound.
  set("numa_binding", placed || (rules.bound() && grant.qos != QosClass::shared), "true");
  set("numa_exclusive", dedicated && rules.binding == Binding::exclusive, "true");
  set("numa_share", !rules.shares_node, "false");
  set("numa_hint", placed && !dedicated, grant.nodes.list());
  set("cpuset_pool", !rules.pool.empty(), rules.pool);
  set("suppression_tolerance_rate", tolerance.has_value(), fmt::to_string(tolerance.value_or(0)));
}

advisorsvc::Container describe(const Pod& pod, const Container& container, Resource resource) {
  constexpr auto level_key = "katalyst.kubewharf.io/qos_level";
  const CpuGrant grant = grant_of(pod, container);
  advisorsvc::Container wire;
  wire.set_pod_uid(pod.intent.uid.text);
  wire.set_pod_namespace(pod.intent.name_space);
  wire.set_pod_name(pod.intent.name);
  wire.set_name(container.name);
  wire.set_role(container.role == Role::main ? advisorsvc::Container::MAIN
                                             : advisorsvc::Container::SIDECAR);
  wire.set_index(container.index);
  wire.set_qos_level(fmt::format("{}_cores", grant.qos));
  wire.mutable_labels()->insert(pod.intent.traits.labels.begin(), pod.intent.traits.labels.end());
  annotate(*wire.mutable_annotations(), pod, grant);
  (*wire.mutable_labels())[level_key] = wire.qos_level();
  (*wire.mutable_annotations())[level_key] = wire.qos_level();
  if (resource == Resource::cpu) {
    const auto millis = container.requests.cpu.value_or(MilliCpu{}).value;
    wire.set_request(static_cast<std::uint64_t>(millis / 1000));
    wire.set_milli_request(static_cast<std::uint64_t>(millis));
    wire.set_has_millis(true);
  } else {
    wire.set_request(static_cast<std::uint64_t>(ordinary(container.requests.memory).value));
  }
  return wire;
}

cpuadvisor::Holding holding(const Topology& topology, std::string_view pool, const CpuSet& cpus,
                            const CpuSet& original) {
  const auto list = [&](auto& by_node, const CpuSet& all) {
    for (const NumaNode& node : topology.nodes()) {
      if (all.meets(node.cpus)) by_node[format_as(node.id)] = (all & node.cpus).list();
    }
  };
  cpuadvisor::Holding wire;
  wire.set_pool(std::string{pool});
  list(*wire.mutable_cpus(), cpus);
  list(*wire.mutable_original_cpus(), original);
  return wire;
}

cpuadvisor::Holding holding(const Snapshot& snapshot, const Pod& pod, const Container& container) {
  const auto& topology = snapshot.topology();
  const CpuGrant grant = grant_of(pod, container);
  if (grant.qos == QosClass::shared) {
    const PoolId pool = pod.cpu_grant(container.name) ? pool_of(snapshot, pod, container.name)
                                                      : pool_of(pod.rules(), grant);
    return holding(topology, to_string(pool), {}, {});
  }
  const CpuSet cpus = cpus_of(snapshot, pod, container.name).value_or(CpuSet{});
  if (grant.qos == QosClass::dedicated) {
    return holding(topology, dedicated_pool, cpus, grant.original);
  }
  const bool reclaimed = grant.qos == QosClass::reclaimed;
  return holding(topology, reclaimed ? reclaim_pool : pod.rules().pool, cpus, cpus);
}

// Calls `visit(owner, name, holding)` for each pool and container.
template <class Visit>
void for_each_holding(const Snapshot& snapshot, Visit visit) {
  const auto pool = [&](std::string_view name, const CpuSet& cpus) {
    visit(std::string{name}, "", holding(snapshot.topology(), name, cpus, cpus));
  };
  pool(reserve_pool, snapshot.settings().reserved_cpus);
  pool(reclaim_pool, reclaim_cpus(snapshot));
  for (const auto& [id, shared] : snapshot.pools->shared) pool(to_string(id), shared.cpus);
  snapshot.pods().for_each([&](const Pod& pod) {
    for (const Container& container : reported(pod)) {
      visit(pod.intent.uid.text, container.name, holding(snapshot, pod, container));
    }
  });
}

}  // namespace

std::vector<advisorsvc::Container> describe_containers(const Pod& pod, Resource resource) {
  std::vector<advisorsvc::Container> all;
  for (const Container& container : reported(pod)) {
    all.push_back(describe(pod, container, resource));
  }
  return all;
}

bool same_to_advisors(const Pod* a, const Pod* b) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  return std::tie(a->serial, a->containers, a->cpu, a->memory, a->intent) ==
         std::tie(b->serial, b->containers, b->cpu, b->memory, b->intent);
}

cpuadvisor::AdviceRequest cpu_advice_request(const Snapshot& snapshot) {
  cpuadvisor::AdviceRequest request;
  const auto entry = [&](const std::string& owner, const std::string& name) -> auto& {
    return (*(*request.mutable_owners())[owner].mutable_entries())[name];
  };
  for_each_holding(snapshot, [&](const auto& owner, const auto& name, cpuadvisor::Holding held) {
    *entry(owner, name).mutable_holding() = std::move(held);
    // Katalyst's advisor expects this part in a pool's entry too.
    entry(owner, name).mutable_container()->set_pod_uid(owner);
  });
  snapshot.pods().for_each([&](const Pod& pod) {
    for (auto& container : describe_containers(pod, Resource::cpu)) {
      entry(container.pod_uid(), container.name()).mutable_container()->Swap(&container);
    }
  });
  return request;
}

cpuadvisor::Checkpoint cpu_checkpoint(const Snapshot& snapshot) {
  cpuadvisor::Checkpoint checkpoint;
  for_each_holding(snapshot, [&](const auto& owner, const auto& name, cpuadvisor::Holding held) {
    (*(*checkpoint.mutable_owners())[owner].mutable_entries())[name] = std::move(held);
  });
  return checkpoint;
}

advisorsvc::AdviceRequest memory_advice_request(const Snapshot& snapshot) {
  advisorsvc::AdviceRequest request;
  auto list = container_list(snapshot);
  for (auto& container : *list.mutable_containers()) {
    auto& pod = (*request.mutable_pods())[container.pod_uid()];
    (*pod.mutable_containers())[container.name()].Swap(&container);
  }
  return request;
}

advisorsvc::ContainerList container_list(const Snapshot& snapshot) {
  advisorsvc::ContainerList list;
  snapshot.pods().for_each([&](const Pod& pod) {
    for (auto& container : describe_containers(pod, Resource::memory)) {
      *list.add_containers() = std::move(container);
    }
  });
  return list;
}

}  // namespace qrmd
