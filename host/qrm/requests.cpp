#include "host/qrm/requests.h"

#include "host/qrm/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "state/dialects/dialects.h"

namespace qrmd::qrm {
namespace {

template <class Entry>
using Entries = google::protobuf::RepeatedPtrField<Entry>;

constexpr auto reclaimed_millicpu = "resource.katalyst.kubewharf.io/reclaimed_millicpu";

StringMap to_map(const Entries<wire::TextEntry>& entries) {
  StringMap map;
  for (const auto& entry : entries) map.insert_or_assign(entry.key(), entry.value());
  return map;
}

Result<NodeSet> read_nodes(const wire::Hint& hint, const Topology& topology) {
  NodeSet nodes;
  for (const std::uint64_t id : hint.nodes()) {
    if (id >= NodeSet::limit || !topology.node_ids().contains(static_cast<NumaId>(id))) {
      return refuse(Cause::invalid, "the hint names NUMA node {}, but this machine has nodes {}",
                    id, topology.node_ids());
    }
    nodes.insert(static_cast<NumaId>(id));
  }
  return nodes;
}

// Reads the entries of resource_requests, which a kubelet keys by the name that the pod used.
struct AmountReader {
  const Arrival& arrival;
  QosClass qos;
  bool from_orm;

  // An ORM's Allocate renames a reclaimed pod's millicores to "cpu", and keeps the number.
  std::string_view unit_of(std::string_view key, double amount) const {
    if (key != to_string(Resource::cpu) || qos != QosClass::reclaimed) return key;
    const bool renamed = from_orm && arrival.purpose == Purpose::allocation;
    const bool too_many = amount > static_cast<double>(arrival.machine.topology.cpus().size());
    return renamed || too_many ? reclaimed_millicpu : key;
  }

  Result<Requests> read_one(const wire::AmountEntry& entry, bool alone) const {
    Requests requests;
    const auto read_as = [&](std::string_view key) {
      return read_request(unit_of(key, entry.value()), entry.value(), requests);
    };
    auto resource = read_as(entry.key());
    // The operator can map any name to this socket.
    if (resource && !*resource && alone) resource = read_as(to_string(arrival.resource));
    if (!resource) return failure(resource);
    if (*resource != arrival.resource) {
      return refuse(Cause::invalid, "resource_requests has {}, which the {} socket does not serve",
                    quote(entry.key()), arrival.resource);
    }
    return requests;
  }

  Result<Requests> read_all(const Entries<wire::AmountEntry>& entries) const {
    if (entries.empty()) return refuse(Cause::invalid, "resource_requests is empty");
    Requests all;
    for (const auto& entry : entries) {
      auto one = read_one(entry, entries.size() == 1);
      if (!one) return one;
      all.memory.merge(one->memory);
      if ((all.cpu && one->cpu) || !one->memory.empty()) {
        return refuse(Cause::invalid, "resource_requests states its {} twice, once as {}",
                      arrival.resource, quote(entry.key()));
      }
      all.cpu = one->cpu;
    }
    return all;
  }
};

// Reads what container and pod requests have in common.
template <class Wire>
Result<Allocate> read_pod(const Wire& request, const Arrival& arrival,
                          std::optional<KubernetesQos> native_qos) {
  auto named = check_name("pod_uid", request.pod_uid());
  if (named) named = check_name("pod_name", request.pod_name());
  if (named) named = check_name("pod_namespace", request.pod_namespace());
  if (!named) return failure(named);

  const PodDescription description{.uid = {request.pod_uid()},
                                   .name_space = request.pod_namespace(),
                                   .name = request.pod_name(),
                                   .labels = to_map(request.labels()),
                                   .annotations = to_map(request.annotations()),
                                   .qos = native_qos};
  if (arrival.history != nullptr) arrival.history->describe(description);
  auto pod = read_intent(description, arrival.machine);
  if (!pod) return failure(pod);
  // Only an ORM tells the native class.
  auto requests = AmountReader{arrival, pod->rules.qos, native_qos.has_value()}.read_all(
      request.resource_requests());
  if (!requests) return failure(requests);
  const auto nodes = read_nodes(request.hint(), arrival.machine.topology);
  if (!nodes) return failure(nodes);

  const auto resize = description.annotations.find(resize_annotation);
  return Allocate{.resource = arrival.resource,
                  .intent = {.pod = std::move(*pod),
                             .container = {.requests = std::move(*requests)},
                             .resize = resize != description.annotations.end() &&
                                       same_word(resize->second, "true")},
                  .nodes = *nodes};
}

Result<Role> read_role(wire::ContainerType type) {
  switch (type) {
    case wire::MAIN:
      return Role::main;
    case wire::SIDECAR:
      return Role::sidecar;
    case wire::INIT:
    case wire::EPHEMERAL:
      return Role::init;
    default:
      return refuse(Cause::invalid, "container_type {} is unknown", static_cast<int>(type));
  }
}

}  // namespace

Result<> check_name(std::string_view field, std::string_view name) {
  if (name.empty()) return refuse(Cause::invalid, "{} is empty", field);
  if (name.size() > longest_name) {
    return refuse(Cause::invalid, "{} has {} bytes, and at most {} are allowed", field, name.size(),
                  longest_name);
  }
  return {};
}

Result<Allocate> read(const wire::ContainerRequest& request, const Arrival& arrival) {
  const auto native_qos = from_name<KubernetesQos>(request.native_qos_class());
  if (!native_qos && !request.native_qos_class().empty()) {
    return refuse(Cause::invalid, "native_qos_class {} is not Guaranteed, Burstable or BestEffort",
                  quote(request.native_qos_class()));
  }
  auto allocate = read_pod(request, arrival, native_qos);
  if (!allocate) return allocate;
  if (const auto named = check_name("container_name", request.container_name()); !named) {
    return failure(named);
  }
  const auto role = read_role(request.container_type());
  if (!role) return failure(role);
  if (request.container_index() >= most_containers) {
    return refuse(Cause::limit, "container_index is {}, and a pod may have {} containers",
                  request.container_index(), most_containers);
  }
  Container& container = allocate->intent.container;
  container.name = request.container_name();
  container.role = *role;
  container.index = static_cast<std::uint32_t>(request.container_index());
  return allocate;
}

Result<Allocate> read(const wire::PodRequest& request, const Arrival& arrival) {
  auto allocate = read_pod(request, arrival, std::nullopt);
  if (!allocate) return allocate;
  Intent& intent = allocate->intent;
  if (arrival.resource == Resource::cpu) {
    intent.pod.total.cpu = intent.container.requests.cpu;
  } else {
    intent.pod.total.memory = intent.container.requests.memory;
  }
  return allocate;
}

}  // namespace qrmd::qrm
