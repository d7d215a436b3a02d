#include "host/kubernetes.h"

#include <spdlog/spdlog.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>

namespace qrmd {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

// The kubelet too takes the host's name by default, and either name in lower case.
std::string node_name(const Config& config) {
  utsname host{};
  uname(&host);
  std::string name = config.node_name;
  if (name.empty()) name = environment("NODE_NAME");
  if (name.empty()) name = host.nodename;
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

}  // namespace

std::expected<std::unique_ptr<KubernetesLink>, std::string> start_kubernetes(
    const Config& config, Supervisor& supervisor, prometheus::Registry& registry,
    Readiness& readiness) {
  const bool in_cluster = config.kubeconfig.empty();
  const auto service = environment("KUBERNETES_SERVICE_HOST");
  if (in_cluster && (service.empty() || !config.topology.empty())) return nullptr;

  const auto cluster = in_cluster ? read_in_cluster(service, environment("KUBERNETES_SERVICE_PORT"),
                                                    "/var/run/secrets/kubernetes.io/serviceaccount")
                                  : read_kubeconfig(config.kubeconfig);
  if (!cluster && in_cluster) {
    const auto why = "this pod has no service account: " + cluster.error();
    spdlog::warn("kubernetes: {}", why);
    readiness.degraded("kubernetes", why);
    return nullptr;
  }
  if (!cluster) return failure(cluster);

  auto link = KubernetesLink::start(
      {*cluster, node_name(config), config.kubernetes, visible_cgroup_root(config)}, supervisor,
      registry, readiness);
  if (!link) return link;
  for (const auto& [pod, why] : supervisor.dropped_at_start())
    (*link)->notify(dropped_notice(pod, why));
  return link;
}

}  // namespace qrmd
