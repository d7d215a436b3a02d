#include <nlohmann/json.hpp>

#include "host/daemon/kubernetes.h"
#include "host/doctor/findings.h"
#include "reactors/kubernetes/api_caller.h"

namespace qrmd::doctor {
namespace {

constexpr Milliseconds patience{5'000};

struct Right {
  std::string_view group;
  std::string_view resource;
  std::string_view subresource;
  std::vector<std::string_view> verbs;
};

// What this configuration uses of deploy/chart/rules.yaml.
std::vector<Right> rights_for(const Config& config) {
  std::vector<Right> rights{{"", "pods", "", {"list", "watch", "patch"}},
                            {"", "nodes", "", {"list", "watch"}},
                            {"", "events", "", {"create", "patch"}}};
  if (!config.eviction.rules.empty() && config.eviction.through == eviction::Through::api) {
    rights.push_back({"", "pods", "eviction", {"create"}});
  }
  if (!config.kubernetes.reclaimed_names.empty()) {
    rights.push_back({"", "nodes", "status", {"patch"}});
  }
  if (config.kubernetes.report_topology) {
    rights.push_back({"topology.node.k8s.io", "noderesourcetopologies", "", {"create", "patch"}});
  }
  if (!config.dra_domains.empty()) {
    rights.push_back({"resource.k8s.io", "resourceclaims", "", {"get"}});
    rights.push_back(
        {"resource.k8s.io", "resourceslices", "", {"list", "watch", "create", "patch", "delete"}});
  }
  return rights;
}

// Absent where the reply is not JSON, or lacks it.
Json field(const Reply& reply, const char* pointer) {
  const Json json = Json::parse(reply.body, nullptr, false);
  const Json::json_pointer path{pointer};
  return json.contains(path) ? json[path] : Json{};
}

// The server answers a review, and stores nothing.
Finding check_rights(ApiCaller& api, const Config& config) {
  std::vector<std::string> lacking;
  for (const auto& [group, resource, subresource, verbs] : rights_for(config)) {
    for (const std::string_view verb : verbs) {
      Json review;
      review["spec"]["resourceAttributes"] = {
          {"group", group}, {"resource", resource}, {"subresource", subresource}, {"verb", verb}};
      const Reply reply = api.call({"doctor", Verb::create,
                                    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                                    to_body(review), patience});
      if (!reply.ok()) {
        return {"api-rights", Verdict::warning, "they cannot be asked for: " + reply.problem,
                "compare the account's role with deploy/chart/rules.yaml"};
      }
      if (field(reply, "/status/allowed") == true) continue;
      lacking.push_back(
          fmt::format("{} {}{}{}", verb, resource, subresource.empty() ? "" : "/", subresource));
    }
  }
  if (lacking.empty()) return {"api-rights", Verdict::ok, "all that this configuration needs"};
  return {"api-rights", Verdict::failed, fmt::format("it may not {}", fmt::join(lacking, ", ")),
          "use an account with the rights in deploy/chart/rules.yaml"};
}

Findings examine_server(const Config& config, const Cluster& cluster) {
  ApiCaller api{cluster};
  const std::string name = node_name(config);
  const Reply nodes =
      api.call({"doctor", Verb::get,
                api_path("/api/v1/nodes?fieldSelector={}", "metadata.name=" + name), "", patience});
  constexpr int forbidden = 403;
  if (!nodes.ok() && nodes.status != forbidden) {
    return {{"api-server", Verdict::failed, cluster.url() + ": " + nodes.problem,
             "check the address, the certificates and the token, and any network policy"}};
  }
  Findings findings{{"api-server", Verdict::ok, cluster.url()}, check_rights(api, config)};
  if (!nodes.ok()) return findings;
  if (field(nodes, "/items/0").is_null()) {
    findings.push_back(
        {"node", Verdict::failed, "the cluster has no node " + quote(name),
         "give the name that `kubectl get nodes` shows, by --node-name or NODE_NAME"});
    return findings;
  }
  findings.push_back({"node", Verdict::ok, quote(name)});
  const Json runtime = field(nodes, "/items/0/status/nodeInfo/containerRuntimeVersion");
  if (config.mode == Mode::nri) {
    findings.push_back(judge_runtime(runtime.is_string() ? runtime.get<std::string>() : ""));
  }
  return findings;
}

}  // namespace

Findings examine_cluster(const Config& config) {
  if (!has_api_server(config)) {
    if (!config.dra_domains.empty()) {
      return {{"api-server", Verdict::failed, "none is named, so no DRA claim can be prepared",
               "run in a pod, or give --kubeconfig"}};
    }
    if (!config.topology.empty()) return {{"api-server", Verdict::skipped, "none is named"}};
    return {{"api-server", Verdict::warning,
             "none is named, so there are no Events, evictions or advertised capacity, and the "
             "runtime's version is unknown",
             "run in a pod, or give --kubeconfig"}};
  }
  const auto cluster = find_cluster(config);
  if (!cluster) {
    return {{"api-server", Verdict::failed, cluster.error(),
             "mount a service account's token in the pod, or give --kubeconfig"}};
  }
  try {
    return examine_server(config, *cluster);
  } catch (const std::runtime_error& error) {
    return {{"api-server", Verdict::failed, error.what(), "install libcurl"}};
  }
}

Finding judge_runtime(std::string_view runtime) {
  struct Known {
    std::string_view name;
    Version first;  // With NRI.
    Version sound;  // The first that we advise.
  };
  for (const auto& [name, first, sound] :
       {Known{"containerd", {1, 7}, {1, 7, 26}}, Known{"cri-o", {1, 26}, {1, 30}}}) {
    if (!runtime.starts_with(name)) continue;
    const Version version = version_in(runtime);
    if (version >= sound) return {"runtime", Verdict::ok, quote(runtime)};
    const bool lacks_it = version < first;
    return {
        "runtime", lacks_it ? Verdict::failed : Verdict::warning,
        quote(runtime) + (lacks_it ? " has no NRI"
                                   : " has an early NRI, which can deadlock or miss a container"),
        fmt::format("upgrade to {} {} or later", name, fmt::join(sound, "."))};
  }
  return {"runtime", Verdict::warning, "the node reports " + quote(runtime),
          "for NRI, use containerd or CRI-O"};
}

}  // namespace qrmd::doctor
