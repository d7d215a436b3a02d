#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>

#include "host/doctor/findings.h"
#include "metrics/kernel_file.h"
#include "metrics/pressure/sensor.h"
#include "state/descriptor.h"

namespace qrmd::doctor {
namespace {

Finding check_version() {
  utsname host{};
  uname(&host);
  const std::string seen = fmt::format("Linux {}", host.release);
  if (version_in(host.release) >= Version{5, 15}) return {"kernel", Verdict::ok, seen};
  return {"kernel", Verdict::warning, seen + " has no idle class for reclaimed pods' cgroups",
          "boot Linux 5.15 or later"};
}

Finding check_capabilities(const Config& config) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  const auto has = [&](unsigned bit) {
    return (sets.at(bit / 32).effective & (1U << (bit % 32))) != 0;
  };

  std::vector<std::string_view> lacking;
  if (config.sensor == SensorKind::ebpf && !has(CAP_SYS_ADMIN)) {
    if (!has(CAP_BPF)) lacking.emplace_back("CAP_BPF, to load the probes");
    if (!has(CAP_PERFMON)) lacking.emplace_back("CAP_PERFMON, to attach the probes");
  }
  if (config.sensor == SensorKind::psi && !has(CAP_SYS_RESOURCE)) {
    lacking.emplace_back("CAP_SYS_RESOURCE, for quick PSI triggers");
  }
  if (!has(CAP_SYS_NICE)) lacking.emplace_back("CAP_SYS_NICE, to react on a busy node");
  if (lacking.empty()) return {"capabilities", Verdict::ok, "all that protection needs"};
  return {"capabilities", Verdict::warning, fmt::format("no {}", fmt::join(lacking, "; no ")),
          "run as root, or add them to the container's securityContext or the unit"};
}

Finding check_btf() {
  constexpr auto file = "/sys/kernel/btf/vmlinux";
  if (access(file, R_OK) == 0) return {"btf", Verdict::ok, file};
  return {"btf", Verdict::warning, system_failure("cannot read {}", file).error(),
          "boot a kernel with CONFIG_DEBUG_INFO_BTF=y, or set pressure.sensor to psi"};
}

// Only a trial tells, since the verifier, seccomp and lockdown all have a say. It is undone at
// once.
Finding check_sensor(const Config& config, const Topology& topology) {
  std::string trouble;
  if (config.sensor == SensorKind::ebpf) {
    const auto probes = load_probes(topology, config.thresholds);
    if (probes) return {"sensor", Verdict::ok, "the eBPF probes load and attach"};
    trouble = probes.error();
  }
  const auto psi = open_psi(topology, visible_cgroup_root(config));
  if (psi && trouble.empty()) return {"sensor", Verdict::ok, "PSI is there"};
  if (psi) {
    return {"sensor", Verdict::warning, trouble + "; PSI stands in, which is slower",
            "mend what btf and capabilities say, and let seccomp allow bpf(2)"};
  }
  return {"sensor", Verdict::warning,
          fmt::format("{}{}{}; no pod would be suppressed", trouble, trouble.empty() ? "" : "; ",
                      psi.error()),
          "allow eBPF, or boot with psi=1 and mount cgroup v2"};
}

Finding check_cgroups(const Config& config) {
  const auto root = visible_cgroup_root(config);
  const auto listed = read_kernel_file(root / "cgroup.controllers");
  const auto controllers = listed ? split(trim(*listed), ' ') : std::vector<std::string_view>{};
  for (const std::string_view name : {"cpu", "cpuset", "memory"}) {
    const auto file = listed ? root / "cgroup.procs" : root / name / "cgroup.procs";
    if (listed ? std::ranges::count(controllers, name) == 0 : access(file.c_str(), F_OK) != 0) {
      return {"cgroups", Verdict::failed,
              fmt::format("{} has no {} controller", quote(root.native()), name),
              fmt::format("point --cgroup-root at the host's cgroup mount, or boot with "
                          "cgroup_enable={}",
                          name)};
    }
    if (!config.dry_run && access(file.c_str(), W_OK) != 0) {
      return {"cgroups", Verdict::failed,
              system_failure("cannot write {}", quote(file.native())).error(),
              "run as root, and mount the host's cgroups writable"};
    }
  }
  return {"cgroups", Verdict::ok, fmt::format("v{} at {}", listed ? 2 : 1, quote(root.native()))};
}

Finding check_pod_cgroups(const Config& config, const Machine& machine) {
  const auto trees = PodCgroups{visible_cgroup_root(config), machine}.trees();
  if (!trees.empty()) return {"pod-cgroups", Verdict::ok, quote(trees.front().name.native())};
  return {"pod-cgroups", Verdict::warning, "there is no kubepods cgroup",
          "start the kubelet. In a pod, mount the host's /sys/fs/cgroup and name it with "
          "--cgroup-root. Under a kubelet's own cgroupRoot, set reclaimed.cgroup"};
}

}  // namespace

Findings examine_kernel(const Config& config, const Machine& machine) {
  const bool real = config.topology.empty();
  if (!real && !config.write_under_topology) {
    return {{"kernel", Verdict::skipped, "under --topology, qrmd uses no cgroup and no probe"}};
  }
  Findings findings{check_version(), check_cgroups(config), check_pod_cgroups(config, machine)};
  if (config.sensor == SensorKind::off || !(real || config.sense_under_topology)) {
    findings.push_back({"sensor", Verdict::skipped, "pressure is not sensed"});
    return findings;
  }
  findings.push_back(check_capabilities(config));
  if (config.sensor == SensorKind::ebpf) findings.push_back(check_btf());
  findings.push_back(check_sensor(config, machine.topology));
  return findings;
}

Version version_in(std::string_view text) {
  Version version{};
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  for (unsigned& part : version) {
    const char* end = std::from_chars(text.data(), text.data() + text.size(), part).ptr;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    if (!text.starts_with('.')) break;
    text.remove_prefix(1);
  }
  return version;
}

}  // namespace qrmd::doctor
