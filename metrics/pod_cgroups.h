#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "state/machine.h"

namespace qrmd {

// A cgroup's place in the hierarchies under a root such as /sys/fs/cgroup.
struct Cgroup {
  std::filesystem::path root;
  std::filesystem::path name;  // Relative, such as "kubepods/burstable/pod1f3c".
  bool v2 = false;             // A hybrid root keeps its controllers in v1.

  // Where the files of a controller ("cpu", "cpuacct", "cpuset", "memory", "pids") are.
  std::filesystem::path folder(std::string_view controller) const {
    return v2 ? root / name : root / controller / name;
  }

  bool operator==(const Cgroup&) const = default;
};

enum class Occupancy : std::uint8_t { absent, empty, populated };
constexpr auto names_of(Occupancy /*unused*/) {
  return std::to_array<std::string_view>({"absent", "empty", "populated"});
}

// Finds the cgroups that the kubelet makes, under the names of its cgroupfs and systemd drivers.
// The root is v2 if it holds `cgroup.controllers`, and else holds a folder for each v1 hierarchy.
// Every call looks afresh, and is thread-safe.
class PodCgroups {
 public:
  PodCgroups(std::filesystem::path root, const Machine& machine);

  // Whether the pods' tree is there. Without it, that a pod's cgroup is absent means nothing.
  bool visible() const;
  // Where the pod's containers run. A static pod's cgroup is named by its UID on the node.
  std::optional<Cgroup> find(const PodUid& uid) const;
  // Counts processes at any depth. A cgroup that may not be read counts as populated.
  Occupancy occupancy(const PodUid& uid) const;

  // Those that exist of the pods' trees, and of the cgroups in which pods' are made.
  std::vector<Cgroup> trees() const { return existing(trees_); }
  std::vector<Cgroup> parents() const { return existing(parents_); }
  // The cgroup of a name such as "/kubepods/besteffort", however the driver spells it.
  std::optional<Cgroup> named(const std::filesystem::path& name) const;

 private:
  std::vector<Cgroup> existing(const std::vector<std::filesystem::path>& names) const;
  std::vector<Cgroup> cgroups_of(const PodUid& uid) const;

  std::filesystem::path root_;
  std::vector<std::filesystem::path> trees_;
  std::vector<std::filesystem::path> parents_;  // The per-node ones first.
};

}  // namespace qrmd
