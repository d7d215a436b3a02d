#pragma once

#include "tests/support/kernel_cgroups.h"

namespace qrmd {

// With the kubelet's tiers and weights, for tests in which pods compete for real CPUs and memory.
class KubeletCgroups : public KernelCgroups {
 public:
  // Empty where they can be made.
  static std::string obstacle() {
    return KernelCgroups{}.usable() ? "" : fmt::format("cannot make cgroups in {}", mount);
  }

  explicit KubeletCgroups(const std::filesystem::path& scratch = {})
      : KernelCgroups(native(), scratch) {
    for (const auto* tier : {"kubepods/burstable", "kubepods/besteffort"}) make(tier);
    set_shares("kubepods/besteffort", 2);
  }

  // For the daemon's key `reclaimed.cgroup`, by which it finds them under its default root.
  std::string reclaimed_cgroup() const { return "/" / top() / "kubepods/besteffort"; }

  // Returns the pod's name.
  std::string add_pod(const std::string& tier, const std::string& uid, int shares,
                      const std::vector<std::string>& containers = {"main"}) const {
    auto pod = fmt::format("kubepods/{}/pod{}", tier, uid);
    make(pod);
    set_shares(pod, shares);
    for (const auto& container : containers) {
      const auto name = fmt::format("{}/{}", pod, container);
      make(name);
      set_shares(name, shares);
    }
    return pod;
  }

  void set_shares(const std::string& name, int shares) const {
    write(name, weight, v2 ? 1 + (shares - 2) * 9999 / 262142 : shares);
  }
  void set_memory_limit(const std::string& name, Bytes limit) const {
    write(name, memory_max, limit.value);
  }
  // Over the default period of 100 ms.
  void set_cpu_limit(const std::string& name, std::optional<MilliCpu> limit) const {
    set_quota(name, limit ? limit->value * 100 : -1);
  }
  bool has_cpu_limit(const std::string& name) const { return !quota(name).starts_with("max"); }
};

}  // namespace qrmd
