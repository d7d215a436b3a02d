#include "host/qrm/reports.h"

#include "host/qrm/plugin.pb.h"
#include "state/placement.h"

namespace qrmd::qrm {
namespace {

// Returns the amount, for the caller's total.
double add_amount(google::protobuf::RepeatedPtrField<wire::NodeAmount>& list, NumaId node,
                  std::integral auto amount) {
  auto& entry = *list.Add();
  entry.set_node(format_as(node));
  entry.set_resource_value(static_cast<double>(amount));
  return entry.resource_value();
}

double list_cpus(const Snapshot& snapshot, const Pod& pod, std::string_view container,
                 wire::Usage& usage) {
  const auto& topology = snapshot.topology();
  const CpuSet cpus = cpus_of(snapshot, pod, container).value_or(CpuSet{});
  for (const NumaId id : topology.nodes_of(cpus)) {
    add_amount(*usage.mutable_by_node(), id, cpus.overlap(topology.node(id).cpus));
  }
  return static_cast<double>(cpus.size());
}

double list_memory(const Snapshot& snapshot, const Pod& pod, std::string_view container,
                   wire::Usage& usage) {
  const MemoryGrant* grant = pod.memory_grant(container);
  if (grant == nullptr) return 0;
  double charged = 0;
  for (const auto& [id, pages] : charges_of(snapshot, pod, *grant)) {
    charged += add_amount(*usage.mutable_by_node(), id, ordinary(pages).value);
  }
  return std::max(charged, static_cast<double>(ordinary(grant->request).value));
}

}  // namespace

wire::AllocatableReply report_allocatable(const Machine& machine, Resource resource) {
  wire::AllocatableReply reply;
  auto& entry = *reply.add_by_resource();
  entry.set_key(std::string{to_string(resource)});
  auto& report = *entry.mutable_value();
  report.set_is_scalar_resource(true);
  const auto add = [&](NumaId id, auto allocatable, auto capacity) {
    report.set_allocatable(report.allocatable() +
                           add_amount(*report.mutable_allocatable_by_node(), id, allocatable));
    report.set_capacity(report.capacity() +
                        add_amount(*report.mutable_capacity_by_node(), id, capacity));
  };
  for (const NumaNode& node : machine.topology.nodes()) {
    if (resource == Resource::cpu) {
      add(node.id, machine.usable.overlap(node.cpus), node.cpus.size());
    } else {
      add(node.id, ordinary(machine.allocatable(node.id)).value, ordinary(node.memory).value);
    }
  }
  return reply;
}

wire::UsageReply report_usage(const Snapshot& snapshot, Resource resource, const ContainerId& id) {
  wire::UsageReply reply;
  reply.set_pod_uid(id.pod.text);
  reply.mutable_container()->set_container_name(id.name);
  const Pod* pod = snapshot.pods().find(id.pod);
  const Container* container = pod == nullptr ? nullptr : pod->container(id.name);
  if (container == nullptr || !container->requests.states(resource)) return reply;

  reply.set_pod_name(pod->intent.name);
  reply.set_pod_namespace(pod->intent.name_space);
  auto& entry = *reply.mutable_container()->add_by_resource();
  entry.set_key(std::string{to_string(resource)});
  auto& usage = *entry.mutable_value();
  usage.set_is_scalar_resource(true);
  if (pod->rules().ownership == Ownership::pod && container->role != Role::main) return reply;

  const auto list = resource == Resource::cpu ? list_cpus : list_memory;
  usage.set_aggregated_quantity(list(snapshot, *pod, id.name, usage));
  // Katalyst's reporter reads only the "original" figures, so they follow a resize too.
  usage.set_original_aggregated_quantity(usage.aggregated_quantity());
  *usage.mutable_original_by_node() = usage.by_node();
  return reply;
}

}  // namespace qrmd::qrm
