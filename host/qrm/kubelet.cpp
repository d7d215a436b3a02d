#include "host/qrm/kubelet.h"

#include "host/qrm/allocations.h"
#include "host/qrm/plugin.pb.h"
#include "host/qrm/registration.pb.h"

namespace qrmd::qrm {
namespace {

using rpc::Outcome;
using TextEntries = google::protobuf::RepeatedPtrField<wire::TextEntry>;

void copy(const StringMap& map, TextEntries& entries) {
  for (const auto& [key, value] : map) {
    auto& entry = *entries.Add();
    entry.set_key(key);
    entry.set_value(value);
  }
}

void copy(const TextEntries& entries, StringMap& map) {
  for (const auto& entry : entries) map[entry.key()] = entry.value();
}

wire::ContainerType type_of(Role role) {
  if (role == Role::main) return wire::MAIN;
  return role == Role::sidecar ? wire::SIDECAR : wire::INIT;
}

Hints hints_in(const wire::ContainerHints& reply) {
  Hints hints;
  for (const auto& entry : reply.resource_hints()) {
    for (const auto& hint : entry.value().hints()) {
      hints.push_back({.preferred = hint.preferred()});
      for (const auto id : hint.nodes()) hints.back().nodes.insert(static_cast<NumaId>(id));
    }
  }
  return hints;
}

void apply(const wire::Allocations& allocations, Assignment& assignment) {
  for (const auto& entry : allocations.by_resource()) {
    const auto& property = entry.value().oci_property_name();
    const auto& result = entry.value().allocation_result();
    if (property == "CpusetCpus") assignment.cpus = CpuSet::parse(result).value();
    if (property == "CpusetMems") assignment.mems = NodeSet::parse(result).value();
    if (property == "MemoryLimitInBytes") assignment.memory_limit = parse_bytes(result).value();
    copy(entry.value().annotations(), assignment.annotations);
    copy(entry.value().envs(), assignment.envs);
  }
}

}  // namespace

wire::ContainerRequest request_for(const ManifestPod& pod, const Container& container,
                                   Resource resource) {
  const PodDescription& description = pod.description;
  wire::ContainerRequest request;
  request.set_pod_uid(description.uid.text);
  request.set_pod_namespace(description.name_space);
  request.set_pod_name(description.name);
  request.set_container_name(container.name);
  request.set_container_type(type_of(container.role));
  request.set_container_index(container.index);
  request.set_resource_name(std::string{to_string(resource)});
  copy(description.labels, *request.mutable_labels());
  copy(description.annotations, *request.mutable_annotations());
  if (description.qos) request.set_native_qos_class(std::string{to_string(*description.qos)});
  for (const auto& [name, amount] : pod.resource_lists.at(container.name)) {
    Requests ignored;
    if (read_request(name, 0, ignored).value_or(std::nullopt) != resource) continue;
    auto& entry = *request.add_resource_requests();
    entry.set_key(name);
    entry.set_value(amount);
  }
  return request;
}

std::optional<NodeSet> merge_hints(const std::vector<Hints>& by_resource) {
  struct Support {
    int offers = 0;
    int preferences = 0;
  };
  std::map<NodeSet, Support> candidates;
  int opinions = 0;
  for (const Hints& hints : by_resource) {
    opinions += hints.empty() ? 0 : 1;
    for (const Hint& hint : hints) {
      ++candidates[hint.nodes].offers;
      candidates[hint.nodes].preferences += hint.preferred ? 1 : 0;
    }
  }
  if (opinions == 0) return NodeSet{};
  std::erase_if(candidates, [&](const auto& candidate) {
    return candidate.second.offers < opinions || candidate.second.preferences == 0;
  });
  if (candidates.empty()) return std::nullopt;
  const auto rank = [](const auto& candidate) {
    return std::pair{-candidate.second.preferences, candidate.first.size()};
  };
  return std::ranges::min_element(candidates, {}, rank)->first;
}

Kubelet::Kubelet(const std::filesystem::path& plugin_dir) {
  for (const Resource resource : resources) {
    // A kubelet gives the socket's path as the authority.
    const auto socket = socket_path(plugin_dir, resource);
    links_.try_emplace(resource, socket, socket);
  }
}

Outcome<> Kubelet::register_plugins() {
  for (auto& [resource, client] : links_) {
    const auto info = client.call<wire::PluginInfo>(registration_method("GetInfo"), wire::Empty{});
    if (!info) return failure(info);
    if (info->type() != plugin_type || info->name() != to_string(resource) ||
        std::ranges::count(info->supported_versions(), protocol_version) == 0) {
      return std::unexpected(rpc::Status{rpc::Code::failed_precondition,
                                         fmt::format("this is no QRM plugin for {}", resource)});
    }
    const auto options = call<wire::Options>(resource, "GetResourcePluginOptions", wire::Empty{});
    if (!options) return failure(options);
    wire::RegistrationStatus status;
    status.set_plugin_registered(true);
    const auto told =
        client.call<wire::Empty>(registration_method("NotifyRegistrationStatus"), status);
    if (!told) return failure(told);
  }
  return {};
}

Outcome<Assignments> Kubelet::admit(const ManifestPod& pod) {
  Assignments assignments;
  for (const Container& container : pod.containers) {
    auto assignment = admit(pod, container);
    if (!assignment) return failure(assignment);
    if (*assignment != Assignment{}) assignments[container.name] = std::move(*assignment);
  }
  return assignments;
}

Outcome<Assignment> Kubelet::admit(const ManifestPod& pod, const Container& container) {
  std::map<Resource, wire::ContainerRequest> requests;
  std::vector<Hints> hints;
  for (const Resource resource : resources) {
    auto request = request_for(pod, container, resource);
    if (request.resource_requests().empty()) continue;
    const auto reply = call<wire::ContainerHints>(resource, "GetTopologyHints", request);
    if (!reply) return failure(reply);
    hints.push_back(hints_in(*reply));
    requests[resource] = std::move(request);
  }
  const auto nodes = merge_hints(hints);
  if (!nodes) {
    return std::unexpected(
        rpc::Status{rpc::Code::resource_exhausted, "no NUMA nodes suit both CPU and memory"});
  }
  Assignment assignment;
  for (auto& [resource, request] : requests) {
    write_hint(*nodes, true, *request.mutable_hint());
    const auto reply = call<wire::ContainerAllocation>(resource, "Allocate", request);
    if (!reply) return failure(reply);
    apply(reply->allocation_result(), assignment);
  }
  return assignment;
}

Outcome<Assignments> Kubelet::resize(ManifestPod pod) {
  pod.description.annotations[resize_annotation] = "true";
  return admit(pod);
}

Outcome<> Kubelet::remove(const PodUid& uid) {
  wire::RemovePodRequest request;
  request.set_pod_uid(uid.text);
  for (const Resource resource : resources) {
    if (const auto reply = call<wire::Empty>(resource, "RemovePod", request); !reply) {
      return failure(reply);
    }
  }
  return {};
}

Outcome<std::map<PodUid, Assignments>> Kubelet::reconcile() {
  std::map<PodUid, Assignments> pods;
  for (const Resource resource : resources) {
    const auto node =
        call<wire::NodeAllocations>(resource, "GetResourcesAllocation", wire::Empty{});
    if (!node) return failure(node);
    for (const auto& pod : node->by_uid()) {
      for (const auto& container : pod.value().by_name()) {
        apply(container.value(), pods[{pod.key()}][container.key()]);
      }
    }
  }
  return pods;
}

}  // namespace qrmd::qrm
