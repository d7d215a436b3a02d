#pragma once

#include "host/config/config.h"
#include "host/supervisor/supervisor.h"
#include "reactors/kubernetes_link.h"

namespace qrmd {

std::string node_name(const Config& config);
bool has_api_server(const Config& config);
// From the kubeconfig, or else from what a pod is given.
std::expected<Cluster, std::string> find_cluster(const Config& config);

// Says what is wrong with the kubeconfig or the node's name, if qrmd would use them.
std::expected<void, std::string> check_kubernetes(const Config& config);

// Null where there is no API server to use. The configuration has passed that check.
std::expected<std::unique_ptr<KubernetesLink>, std::string> start_kubernetes(
    const Config& config, Supervisor& supervisor, prometheus::Registry& registry,
    Readiness& readiness);

}  // namespace qrmd
