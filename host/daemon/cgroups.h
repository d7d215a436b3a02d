#pragma once

#include "host/config/config.h"
#include "host/nri/container_ids.h"
#include "reactors/cgroups/writer.h"

namespace qrmd {

class KubernetesLink;

inline bool writes_cgroups(const Config& config) {
  return config.topology.empty() || config.write_under_topology;
}

// Null where the configuration describes another machine. `kubernetes` may be null.
std::expected<std::unique_ptr<CgroupWriter>, std::string> start_cgroup_writer(
    const Config& config, Dispatcher& dispatcher, ThrottleOverlay& overlay,
    const KubernetesLink* kubernetes, const nri::ContainerIds& runtime_ids,
    prometheus::Registry& registry, Readiness& readiness);

// The operator's settings, less what another writer on this node forbids. Notes that for /readyz.
CgroupSettings allowed_cgroup_settings(const Config& config, Readiness& readiness);

}  // namespace qrmd
