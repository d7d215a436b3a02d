#include "reactors/cgroups/controls.h"

#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

// v2 writes no limit as "max", and v1 as -1 or as the largest whole number of pages.
std::optional<std::int64_t> to_limit(std::string_view text) {
  if (trim(text) == "max") return unlimited;
  const auto number = to_number(text);
  return number && (*number < 0 || *number > unlimited / 2) ? unlimited : number;
}

std::string limit_text(const Cgroup& cgroup, std::int64_t limit) {
  if (limit != unlimited) return std::to_string(limit);
  return cgroup.v2 ? "max" : "-1";
}

// A file that holds one number, by its names in v1 and v2.
struct File {
  std::string_view v1;
  std::string_view v2;

  std::optional<std::int64_t> read(const Cgroup& cgroup) const {
    return to_limit(text_of(cgroup, cgroup.v2 ? v2 : v1));
  }
  bool write(CgroupFiles& files, const Cgroup& cgroup, std::int64_t value) const {
    return files.write(cgroup, cgroup.v2 ? v2 : v1, limit_text(cgroup, value));
  }
};

constexpr File quota_file{"cpu.cfs_quota_us", ""};
constexpr File period_file{"cpu.cfs_period_us", ""};
constexpr File burst_file{"cpu.cfs_burst_us", "cpu.max.burst"};
constexpr File idle_file{"cpu.idle", "cpu.idle"};
constexpr File weight_file{"cpu.shares", "cpu.weight"};
constexpr File max_file{"memory.limit_in_bytes", "memory.max"};
constexpr File high_file{"memory.high", "memory.high"};
constexpr File swap_file{"memory.swap.max", "memory.swap.max"};

std::optional<Values> read_bandwidth(const Cgroup& cgroup) {
  std::optional<std::int64_t> quota;
  std::optional<std::int64_t> period;
  if (cgroup.v2) {
    const auto text = text_of(cgroup, "cpu.max");
    if (const auto words = split(text, ' '); words.size() == 2) {
      quota = to_limit(words[0]);
      period = to_number(words[1]);
    }
  } else {
    quota = quota_file.read(cgroup);
    period = period_file.read(cgroup);
  }
  if (!quota || period.value_or(0) <= 0) return std::nullopt;
  return Values{*quota, *period, burst_file.read(cgroup).value_or(0)};
}

bool write_quota(CgroupFiles& files, const Cgroup& cgroup, const Values& from, const Values& to) {
  if (from[0] == to[0] && from[1] == to[1]) return true;
  if (cgroup.v2) {
    return files.write(cgroup, "cpu.max", fmt::format("{} {}", limit_text(cgroup, to[0]), to[1]));
  }
  if (from[1] == to[1]) return quota_file.write(files, cgroup, to[0]);
  // v1 checks each of the two against parent and children, and only no quota fits every period.
  const auto set = [&](const Values& values) {
    return period_file.write(files, cgroup, values[1]) &&
           (values[0] == unlimited || quota_file.write(files, cgroup, values[0]));
  };
  if (from[0] != unlimited && !quota_file.write(files, cgroup, unlimited)) return false;
  if (set(to)) return true;
  set(from);  // Or a cap that is refused would leave the cgroup with no limit at all.
  return false;
}

// The burst may at no moment pass the quota.
bool write_bandwidth(CgroupFiles& files, const Cgroup& cgroup, const Values& from,
                     const Values& to) {
  return (to[2] >= from[2] || burst_file.write(files, cgroup, to[2])) &&
         write_quota(files, cgroup, from, to) &&
         (to[2] <= from[2] || burst_file.write(files, cgroup, to[2]));
}

std::optional<Values> read_idle(const Cgroup& cgroup) {
  const auto idle = idle_file.read(cgroup);
  if (idle == 1) return Values{1};
  const auto weight = weight_file.read(cgroup);
  if (!idle || !weight) return std::nullopt;
  return Values{0, *weight};
}

// Leaving the class resets the weight to the default, far above a BestEffort pod's.
bool write_idle(CgroupFiles& files, const Cgroup& cgroup, const Values& /*from*/,
                const Values& to) {
  return idle_file.write(files, cgroup, to[0]) &&
         (to[0] == 1 || weight_file.write(files, cgroup, to[1]));
}

template <const File& Limit>
constexpr Control memory_control(std::string_view name) noexcept {
  return {name, "memory",
          [](const Cgroup& cgroup) -> std::optional<Values> {
            const auto limit = Limit.read(cgroup);
            return limit ? std::optional{Values{*limit}} : std::nullopt;
          },
          [](CgroupFiles& files, const Cgroup& cgroup, const Values& /*from*/, const Values& to) {
            return Limit.write(files, cgroup, to[0]);
          }};
}

}  // namespace

const Control cpu_bandwidth{"cpu.max", "cpu", read_bandwidth, write_bandwidth};
const Control idle_class{"cpu.idle", "cpu", read_idle, write_idle};
const Control hard_limit = memory_control<max_file>("memory.max");
const Control high_limit = memory_control<high_file>("memory.high");
const Control swap_limit = memory_control<swap_file>("memory.swap.max");

}  // namespace qrmd
