#pragma once

#include <memory>

#include "host/demo/local_daemon.h"
#include "host/qrm/kubelet.h"
#include "tests/support/kubelet_cgroups.h"

namespace qrmd::colocation {

enum class Class : std::uint8_t { shared, reclaimed };

// A node of two CPUs in the kubelet's cgroup layout, with or without qrmd. Failures are thrown.
class Stage {
 public:
  static constexpr std::size_t cpu_count = 2;

  Stage();

  const KubeletCgroups& cgroups() const { return cgroups_; }
  const CpuSet& cpus() const { return cpus_; }

  // With its default settings.
  void start_daemon();
  // These admit and remove over QRM while the daemon runs. A pod is known by its cgroup's name.
  std::string add_pod(const std::string& uid, Class qos, MilliCpu request);
  void remove_pod(const std::string& pod);
  // Returns once the daemon, if there is one, has found every pod.
  void await_daemon() const;
  // The CPU time that the daemon has used, or none without one.
  std::chrono::nanoseconds daemon_time();
  // Stops the daemon, removes every pod, and puts back what was set on the best-effort tier.
  void clear();

  // Starts a role of colocation_workload in a pod.
  std::unique_ptr<ChildProcess> run(const std::string& pod, std::vector<std::string> role);

 private:
  std::filesystem::path scratch_;
  KubeletCgroups cgroups_;
  CpuSet cpus_;
  CpuSet other_cpus_;
  std::map<std::string, std::pair<PodUid, Class>> pods_;
  std::optional<LocalDaemon> daemon_;
  std::optional<qrm::Kubelet> kubelet_;
};

// All the numbers that the process has printed so far.
std::vector<double> numbers_from(const ChildProcess& process);

}  // namespace qrmd::colocation
