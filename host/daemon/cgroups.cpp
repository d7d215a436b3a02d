#include "host/daemon/cgroups.h"

#include <spdlog/spdlog.h>

#include "host/checkpoints/kubelet_state.h"
#include "reactors/kubernetes/pod_watch.h"
#include "reactors/kubernetes_link.h"

namespace qrmd {

CgroupSettings allowed_cgroup_settings(const Config& config, Readiness& readiness) {
  CgroupSettings settings = config.cgroups;
  readiness.recovered("cpusets");
  if (const auto why = rivalry_in(visible_kubelet_dir(config)); why && settings.cpusets) {
    settings.cpusets = false;
    spdlog::warn("cpusets: {}", *why);
    readiness.degraded("cpusets", *why);
  }
  return settings;
}

std::expected<std::unique_ptr<CgroupWriter>, std::string> start_cgroup_writer(
    const Config& config, Dispatcher& dispatcher, ThrottleOverlay& overlay,
    const KubernetesLink* kubernetes, const nri::ContainerIds& runtime_ids,
    prometheus::Registry& registry, Readiness& readiness) {
  if (!writes_cgroups(config)) return nullptr;
  CgroupWriter::Options options{.root = visible_cgroup_root(config),
                                .settings = allowed_cgroup_settings(config, readiness),
                                .dry_run = config.dry_run};
  if (config.mode == Mode::nri) {
    options.container_ids = [&runtime_ids](const PodIntent& pod) {
      return runtime_ids.of(pod.uid);
    };
  } else if (kubernetes != nullptr) {
    options.container_ids = [&pods = kubernetes->pods()](const PodIntent& pod) {
      const auto watched = pods.find(pod);
      return watched ? watched->container_ids : StringMap{};
    };
  }
  if (config.dry_run) spdlog::info("this is a dry run, so no cgroup is written");
  return CgroupWriter::start(std::move(options), dispatcher, overlay, registry, readiness);
}

}  // namespace qrmd
