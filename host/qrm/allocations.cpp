#include "host/qrm/allocations.h"

#include "host/qrm/plugin.pb.h"
#include "state/placement.h"

namespace qrmd::qrm {
namespace {

void set_text(wire::TextEntry& entry, const char* key, std::string value) {
  entry.set_key(key);
  entry.set_value(std::move(value));
}

wire::Allocation& add_entry(wire::Allocations& allocations, std::string_view key) {
  auto& entry = *allocations.add_by_resource();
  entry.set_key(key.data(), key.size());
  return *entry.mutable_value();
}

// A kubelet that has these asks for no hints when it admits the pod again.
void write_nodes(const NodeSet& nodes, wire::Allocation& allocation) {
  if (!nodes.empty()) write_hint(nodes, true, *allocation.mutable_resource_hints()->add_hints());
}

void write_claim(const Topology& topology, const Pod& pod, wire::Allocation& allocation) {
  std::string domains;
  for (const CpuSet& domain : claimed_domains(topology, pod)) {
    domains += fmt::format("{}{}={}", domains.empty() ? "" : ";", domain.front(), domain);
  }
  if (domains.empty()) return;
  set_text(*allocation.add_annotations(), "qrmd.io/l3-domain-cpus", domains);
  set_text(*allocation.add_envs(), "QRMD_L3_DOMAINS", domains);
}

void write_binding(const Settings& settings, const Pod& pod, wire::Allocation& allocation) {
  const auto node = reclaimed_node(pod);
  if (!node) return;
  set_text(*allocation.add_annotations(), "qrm.katalyst.kubewharf.io/numa_bind_result",
           std::to_string(format_as(*node)));
  set_text(*allocation.add_annotations(), "qrmd.io/cgroup-path", reclaimed_cgroup(settings, *node));
}

void write_memory_limit(const Pod& pod, std::string_view container,
                        wire::Allocations& allocations) {
  const auto limit = pod.memory_limits.find(container);
  if (limit == pod.memory_limits.end()) return;
  auto& allocation = add_entry(allocations, "memory_limit_in_bytes");
  allocation.set_oci_property_name("MemoryLimitInBytes");
  allocation.set_allocation_result(std::to_string(limit->second.value));
}

}  // namespace

void write_hint(const NodeSet& nodes, bool preferred, wire::Hint& hint) {
  for (const NumaId id : nodes) hint.add_nodes(format_as(id));
  hint.set_preferred(preferred);
}

bool AllocationWriter::holds(const Pod& pod, std::string_view container) const {
  return pod.asked_for(resource_, container) &&
         (resource_ == Resource::cpu ? pod.cpu_grant(container) != nullptr
                                     : pod.memory_grant(container) != nullptr);
}

// The quantity is what the container has, and never less than its request in the pod's own unit. A
// restarted kubelet compares the bare numbers, and with less would reject running pods until we
// have registered again.
void AllocationWriter::write(const Pod& pod, std::string_view container,
                             wire::Allocations& allocations) {
  auto& allocation = add_entry(allocations, to_string(resource_));
  allocation.set_is_scalar_resource(true);
  if (resource_ == Resource::cpu) {
    write_cpus(pod, container, allocation);
    write_claim(snapshot_.topology(), pod, allocation);
  } else {
    write_mems(pod, container, allocation);
    write_memory_limit(pod, container, allocations);
  }
  write_binding(snapshot_.settings(), pod, allocation);
}

void AllocationWriter::write_running(const Pod& pod, wire::NodeAllocations::Pod& listed) {
  for (const Container& container : pod.containers) {
    const bool runs = container.role != Role::init && !container.name.empty();
    if (!runs || !holds(pod, container.name)) continue;
    listed.set_key(pod.intent.uid.text);
    auto& entry = *listed.mutable_value()->add_by_name();
    entry.set_key(container.name);
    write(pod, container.name, *entry.mutable_value());
  }
}

void AllocationWriter::write_cpus(const Pod& pod, std::string_view container,
                                  wire::Allocation& allocation) {
  const CpuGrant& grant = *pod.cpu_grant(container);
  const CpuSet cpus = *cpus_now(snapshot_, *throttles_, pod, container);
  const MilliCpu request =
      container.empty() ? grant.request : *pod.container(container)->requests.cpu;
  const double unit = grant.qos == QosClass::reclaimed ? 1 : 1000;
  allocation.set_oci_property_name("CpusetCpus");
  allocation.set_allocation_result(grant.cpus.empty() ? pool_list(cpus) : cpus.list());
  allocation.set_allocated_quantity(
      std::max(static_cast<double>(cpus.size()), static_cast<double>(request.value) / unit));
  write_nodes(grant.nodes, allocation);
}

void AllocationWriter::write_mems(const Pod& pod, std::string_view container,
                                  wire::Allocation& allocation) const {
  const MemoryGrant& grant = *pod.memory_grant(container);
  const Pages& request =
      container.empty() ? grant.request : pod.container(container)->requests.memory;
  allocation.set_oci_property_name("CpusetMems");
  allocation.set_allocation_result(mems_of(snapshot_, pod, container)->list());
  Bytes charged;
  if (container.empty() || pod.container(container)->role == Role::main) {
    for (const auto& [node, pages] : charges_of(snapshot_, pod, grant)) charged += ordinary(pages);
  }
  allocation.set_allocated_quantity(
      static_cast<double>(std::max(charged, ordinary(request)).value));
  write_nodes(grant.nodes, allocation);
}

const std::string& AllocationWriter::pool_list(const CpuSet& cpus) {
  for (const auto& [pool, list] : pool_lists_) {
    if (pool == cpus) return list;
  }
  return pool_lists_.emplace_back(cpus, cpus.list()).second;
}

}  // namespace qrmd::qrm
