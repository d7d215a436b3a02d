#include "host/daemon/kubernetes.h"

#include <spdlog/spdlog.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>

#include "host/environment.h"
#include "host/kubeconfig.h"

namespace qrmd {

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

bool has_api_server(const Config& config) {
  return !config.kubeconfig.empty() ||
         (config.topology.empty() && !environment("KUBERNETES_SERVICE_HOST").empty());
}

std::expected<Cluster, std::string> find_cluster(const Config& config) {
  if (!config.kubeconfig.empty()) return read_kubeconfig(config.kubeconfig);
  return read_in_cluster(environment("KUBERNETES_SERVICE_HOST"),
                         environment("KUBERNETES_SERVICE_PORT"),
                         "/var/run/secrets/kubernetes.io/serviceaccount");
}

std::expected<void, std::string> check_kubernetes(const Config& config) {
  if (!has_api_server(config)) return {};
  const std::string name = node_name(config);
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") < name.size()) {
    return std::unexpected(fmt::format(
        "the node name {} is not lower-case letters, digits, dashes and dots", quote(name)));
  }
  if (config.kubeconfig.empty()) return {};
  if (const auto cluster = read_kubeconfig(config.kubeconfig); !cluster) return failure(cluster);
  return {};
}

std::expected<std::unique_ptr<KubernetesLink>, std::string> start_kubernetes(
    const Config& config, Supervisor& supervisor, prometheus::Registry& registry,
    Readiness& readiness) {
  if (!has_api_server(config)) return nullptr;
  auto cluster = find_cluster(config);
  if (!cluster && config.kubeconfig.empty()) {
    const auto why = "this pod has no service account: " + cluster.error();
    spdlog::warn("kubernetes: {}", why);
    readiness.degraded("kubernetes", why);
    return nullptr;
  }
  if (!cluster) return failure(cluster);
  cluster->dry_run = config.dry_run;

  auto link = KubernetesLink::start(
      {*cluster, node_name(config), config.kubernetes, visible_cgroup_root(config),
       config.mode == Mode::nri && !config.dry_run},
      supervisor, registry, readiness);
  if (!link) return link;
  for (const auto& [pod, why] : supervisor.dropped_at_start()) {
    (*link)->notify(dropped_notice(pod, why));
  }
  return link;
}

}  // namespace qrmd
