#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "host/manifests/manifests.h"
#include "host/qrm/protocol.h"
#include "host/rpc/client.h"
#include "state/request.h"

// The kubelet's side of the protocol, for the demo and the tests.

namespace qrmd::qrm {

namespace wire {
class ContainerRequest;
}

// What a kubelet would hand to the runtime for one container.
struct Assignment {
  CpuSet cpus;
  NodeSet mems;
  StringMap annotations;
  StringMap envs;
  std::optional<Bytes> memory_limit;

  bool operator==(const Assignment&) const = default;
};
using Assignments = std::map<std::string, Assignment>;  // By container.

// Like an ORM, it tells the pod's native QoS class where the description has one.
wire::ContainerRequest request_for(const ManifestPod& pod, const Container& container,
                                   Resource resource);

// As the kubelet's `numeric` policy merges: of the node sets that every resource with an opinion
// offers, the one that most prefer, then the smallest. Absent if none is preferred, and empty if no
// resource has an opinion.
std::optional<NodeSet> merge_hints(const std::vector<Hints>& by_resource);

// Thread-safe.
class Kubelet {
 public:
  explicit Kubelet(const std::filesystem::path& plugin_dir);

  rpc::Outcome<> register_plugins();
  // Container by container. As with a real kubelet, a refusal undoes nothing.
  rpc::Outcome<Assignments> admit(const ManifestPod& pod);
  rpc::Outcome<Assignments> resize(ManifestPod pod);
  rpc::Outcome<> remove(const PodUid& uid);
  rpc::Outcome<std::map<PodUid, Assignments>> reconcile();

  // Any method of the ResourcePlugin service, by its short name.
  template <class Reply>
  rpc::Outcome<Reply> call(Resource resource, std::string_view method,
                           const rpc::Message& request) {
    return link(resource).call<Reply>(plugin_method(method), request);
  }
  rpc::Client& link(Resource resource) { return links_.at(resource); }

 private:
  rpc::Outcome<Assignment> admit(const ManifestPod& pod, const Container& container);

  std::map<Resource, rpc::Client> links_;
};

}  // namespace qrmd::qrm
