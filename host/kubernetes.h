#pragma once

#include "host/config.h"
#include "host/supervisor.h"
#include "reactors/kubernetes_link.h"

namespace qrmd {

// Null where there is no API server to use. Only a fault in the operator's settings is an error.
std::expected<std::unique_ptr<KubernetesLink>, std::string> start_kubernetes(
    const Config& config, Supervisor& supervisor, prometheus::Registry& registry,
    Readiness& readiness);

}  // namespace qrmd
