#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "reactors/cgroups/files.h"
#include "state/units.h"

namespace qrmd {

// What is to become of a cgroup's own CFS quota. By default, nothing.
struct QuotaRule {
  bool lifted = false;
  std::optional<MilliCpu> cap;
  std::optional<std::chrono::microseconds> period;  // Counts only while the cap binds.
  std::optional<double> burst;                      // As a share of the quota.

  bool operator==(const QuotaRule&) const = default;
};

struct RuledCgroup {
  Cgroup cgroup;
  QuotaRule rule;
};

std::optional<MilliCpu> tighter(std::optional<MilliCpu> a, std::optional<MilliCpu> b);

// Such a pod has no limits from the kubelet, and cannot be resized.
bool in_best_effort_tier(const Cgroup& pod);

// `ceiling` is the tightest cap above the pod, which on v1 no quota below it may pass.
void settle_quotas(CgroupFiles& files, const RuledCgroup& pod, std::vector<RuledCgroup> containers,
                   std::optional<MilliCpu> ceiling);

// On v1 a quota above pods must rise before theirs, and fall after them.
enum class Direction : std::uint8_t { only_up, any };
void settle_group_quota(CgroupFiles& files, const Cgroup& group, std::optional<MilliCpu> cap,
                        std::optional<MilliCpu> ceiling, Direction direction);

}  // namespace qrmd
