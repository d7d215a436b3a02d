#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "reactors/cgroups/files.h"

// The settings that qrmd borrows from a cgroup's maker and must give back, alike for v1 and v2.

namespace qrmd {

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

// A control's numbers. Those that it does not use are zero.
using Values = std::array<std::int64_t, 3>;

struct Control {
  std::string_view name;
  std::string_view controller;
  // Absent if the cgroup has gone or lacks the control.
  std::optional<Values> (*read)(const Cgroup& cgroup);
  // Takes the steps in the order that the kernel demands.
  bool (*write)(CgroupFiles& files, const Cgroup& cgroup, const Values& from, const Values& to);
};

extern const Control cpu_bandwidth;  // Quota, period and burst, in microseconds.
extern const Control idle_class;     // 1, or else 0 and the weight, which the class overwrites.
extern const Control hard_limit;     // These three are in bytes.
extern const Control high_limit;     // v1 has neither of these two.
extern const Control swap_limit;

}  // namespace qrmd
