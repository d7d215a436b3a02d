#include "host/daemon/protection.h"

#include <spdlog/spdlog.h>

namespace qrmd {

std::unique_ptr<Suppressor> start_protection(const Config& config, const Topology& topology,
                                             const Suppressor::Context& context) {
  for (const char* note : {"ebpf", "psi", "pressure"}) context.readiness.recovered(note);
  if (config.sensor == SensorKind::off) return nullptr;
  if (!config.topology.empty() && !config.sense_under_topology) return nullptr;

  auto sensor = config.sensor == SensorKind::ebpf ? load_probes(topology, config.thresholds)
                                                  : std::unexpected("pressure.sensor is psi");
  if (!sensor) {
    const std::string why = sensor.error();
    sensor = open_psi(topology, visible_cgroup_root(config));
    const std::string note =
        sensor ? why + "; PSI triggers stand in, which take a second or more to name an offender"
               : fmt::format("{}, and {}; no pod is suppressed", why, sensor.error());
    spdlog::warn("ebpf: {}", note);
    context.readiness.degraded("ebpf", note);
    if (!sensor) context.readiness.degraded("psi", sensor.error());
  }
  if (!sensor) return nullptr;
  return std::make_unique<Suppressor>(context, std::move(*sensor), config.dry_run);
}

}  // namespace qrmd
