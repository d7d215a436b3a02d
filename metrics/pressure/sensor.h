#pragma once

#include <algorithm>
#include <expected>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "metrics/pod_cgroups.h"
#include "metrics/pressure/settings.h"
#include "state/pressure.h"

namespace qrmd {

struct SensedPod {
  bool reclaimed = false;
  Cgroup cgroup;
  std::uint64_t cgroup_id = 0;  // In the hierarchy of the CPU controller.
  CpuSet cpus;                  // Where its containers may run.
};
using SensedPods = std::map<PodUid, SensedPod>;

inline bool any_reclaimed(const SensedPods& pods) {
  return std::ranges::any_of(pods, [](const auto& pod) { return pod.second.reclaimed; });
}

// What a protected pod has suffered on one node while the sensor was at work.
struct Losses {
  struct Bucket {
    std::optional<std::chrono::nanoseconds> bound;  // The last has none.
    std::uint64_t count = 0;                        // Of waits above the bound before.
  };

  std::vector<Bucket> waits;
  std::chrono::nanoseconds waited{};
  std::chrono::nanoseconds behind_reclaimed{};
  std::chrono::nanoseconds in_reclaim{};
};

struct SensorReadings {
  // The kernel times its programs only while the sysctl kernel.bpf_stats_enabled is 1.
  struct Cost {
    std::uint64_t runs = 0;
    std::chrono::nanoseconds time{};
  };

  bool active = false;
  std::map<PodUid, ByNode<Losses>> losses;
  std::map<std::string, Cost> costs;  // By program.
  std::uint64_t lost_alarms = 0;
};

struct Findings {
  std::vector<Pressure> pressures;
  CpuSet blocked;  // A reclaimed pod runs on each of these, while a protected one waits for it.
};

// Tells when a protected pod suffers. It rests, at no cost, while no reclaimed pod is watched.
// One thread drives it, and any may take its readings.
class Sensor {
 public:
  virtual ~Sensor() = default;

  virtual SensorKind kind() const = 0;
  // The longest that harm which goes on can stay unreported.
  virtual std::chrono::milliseconds pace() const = 0;

  // Replaces the pods. After an error it still watches as many as it can.
  virtual std::expected<void, std::string> watch(SensedPods pods) = 0;
  // Sleeps until it finds something, `bell` can be read, or the deadline comes. It may return
  // early.
  virtual Findings await(int bell, std::optional<Moment> deadline) = 0;

  virtual SensorReadings readings() const = 0;
};

// The topology must be this machine's, and outlive the sensor.
std::expected<std::unique_ptr<Sensor>, std::string> load_probes(const Topology& topology,
                                                                const Thresholds& thresholds);
// The fallback. It is slower, and must guess at offenders from their use of CPU time.
std::expected<std::unique_ptr<Sensor>, std::string> open_psi(
    const Topology& topology, const std::filesystem::path& cgroup_root);

}  // namespace qrmd
