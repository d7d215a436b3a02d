#include "reactors/cgroups/knob_desk.h"

#include <algorithm>

#include "reactors/cgroups/pages.h"
#include "reactors/cgroups/quotas.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

std::unexpected<RejectedKnob> reject(const KnobSetting& setting, Obstacle obstacle,
                                     std::string why) {
  return std::unexpected(
      RejectedKnob{std::string{to_string(setting.knob)}, obstacle, std::move(why)});
}

// The file that the knob cannot do without.
std::string_view file_for(Knob knob, const Cgroup& cgroup) {
  switch (knob) {
    case Knob::cgroup_config:
      return cgroup.v2 ? "cpu.max" : "cpu.cfs_quota_us";
    case Knob::memory_limit_in_bytes:
      return cgroup.v2 ? "memory.max" : "memory.limit_in_bytes";
    case Knob::memory_high:
      return "memory.high";
    case Knob::swap_max:
      return "memory.swap.max";
    case Knob::drop_cache:
      return reclaim_file(cgroup);
    default:
      return "memory.reclaim";
  }
}

// The root and its hierarchies are the operator's, and may be links.
bool passes_a_link(Cgroup cgroup, std::string_view file) {
  std::error_code ignored;
  if (fs::is_symlink(path_of(cgroup, file), ignored)) return true;
  for (; !cgroup.name.empty(); cgroup.name = cgroup.name.parent_path()) {
    if (fs::is_symlink(path_of(cgroup, file).parent_path(), ignored)) return true;
  }
  return false;
}

}  // namespace

std::expected<void, RejectedKnob> KnobDesk::take(const KnobSetting& setting) {
  if (setting.knob == Knob::balance_numa_memory) return balance(setting);
  const auto cgroup = find(setting);
  if (!cgroup) return failure(cgroup);
  const auto file = file_for(setting.knob, *cgroup);
  if (passes_a_link(*cgroup, file)) {
    return reject(setting, Obstacle::outside, "its path goes through a symbolic link");
  }
  if (!has_file(*cgroup, file)) {
    return reject(setting, Obstacle::unsupported, fmt::format("its cgroup has no {}", file));
  }
  switch (setting.knob) {
    case Knob::drop_cache:
      return start(setting, cgroup->name, dropping_cache(files_, *cgroup));
    case Knob::memory_offloading:
      return start(setting, cgroup->name, reclaiming(files_, *cgroup, get<Bytes>(setting.value)));
    case Knob::dying_memcg_reclaim:
      return start(setting, cgroup->name, reclaiming_dying(files_, *cgroup));
    default:
      return keep(setting, *cgroup);
  }
}

void KnobDesk::withdraw(Resource resource) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(standing_, [&](const auto& entry) {
    return (entry.first.first == Knob::cgroup_config) == (resource == Resource::cpu);
  });
}

void KnobDesk::add_standing(Plan& plan, MemoryWishes& wishes) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(standing_, [](const auto& entry) {
    return !has_file(entry.second.cgroup, file_for(entry.first.first, entry.second.cgroup));
  });
  for (const auto& [key, standing] : standing_) {
    const auto& [cgroup, value] = standing;
    if (key.first == Knob::cgroup_config) {
      plan.entry(cgroup).cap = tighter(plan.cap(cgroup), get<MilliCpu>(value));
    } else if (key.first == Knob::swap_max) {
      wishes.of(cgroup).swap = Bytes{get<bool>(value) ? unlimited : 0};
    } else {
      auto& limits = wishes.of(cgroup);
      (key.first == Knob::memory_high ? limits.high : limits.max) = get<Bytes>(value);
    }
  }
}

std::expected<Cgroup, RejectedKnob> KnobDesk::find(const KnobSetting& setting) const {
  if (const auto* id = get_if<ContainerId>(&setting.target)) {
    if (auto cgroup = find_container_(*id)) return *cgroup;
    return reject(
        setting, Obstacle::absent,
        fmt::format("the cgroup of {} is not known", quote(id->pod.text + "/" + id->name)));
  }
  const auto& text = get<std::string>(setting.target);
  fs::path path = text;
  // Some knobs come with the mount point in front.
  for (const fs::path mount : {"/sys/fs/cgroup/memory", "/sys/fs/cgroup"}) {
    if (within(path, mount)) path = path.lexically_relative(mount);
  }
  const auto dots = [](const fs::path& part) { return part == ".." || part == "."; };
  const bool plain = !text.contains('\0') && std::ranges::none_of(fs::path{text}, dots);
  const auto cgroup = plain ? cgroups_.named(path) : std::nullopt;
  if (plain && !cgroup) {
    return reject(setting, Obstacle::absent, fmt::format("there is no cgroup {}", quote(text)));
  }
  const auto holds_it = [&](const Cgroup& tree) {
    return within(cgroup->name.parent_path(), tree.name);
  };
  if (cgroup && std::ranges::any_of(cgroups_.trees(), holds_it)) return *cgroup;
  return reject(setting, Obstacle::outside,
                fmt::format("{} is not a plain path below the pods' cgroup", quote(text)));
}

std::expected<void, RejectedKnob> KnobDesk::balance(const KnobSetting& setting) {
  const auto& balance = get<Balance>(setting.value);
  std::map<ContainerId, Cgroup> cgroups;
  for (const auto& [id, nodes] : balance.containers) {
    if (const auto cgroup = find_container_(id)) cgroups.emplace(id, *cgroup);
  }
  if (cgroups.empty()) return reject(setting, Obstacle::absent, "none of its containers is known");
  return start(setting, {}, balancing(files_, balance, std::move(cgroups)));
}

std::expected<void, RejectedKnob> KnobDesk::start(const KnobSetting& setting,
                                                  const std::string& where, Chores::Chore chore) {
  if (chores_.waiting() >= most_knobs) {
    return reject(setting, Obstacle::limit, fmt::format("{} tasks wait already", most_knobs));
  }
  chores_.post(fmt::format("{} {}", setting.knob, where), std::move(chore));
  return {};
}

std::expected<void, RejectedKnob> KnobDesk::keep(const KnobSetting& setting, const Cgroup& cgroup) {
  const std::scoped_lock lock{mutex_};
  const std::pair key{setting.knob, cgroup.name};
  standing_.erase(key);
  if (holds_alternative<std::monostate>(setting.value)) return {};
  if (standing_.size() >= most_knobs) {
    return reject(setting, Obstacle::limit, fmt::format("{} knobs stand already", most_knobs));
  }
  standing_.emplace(key, Standing{cgroup, setting.value});
  return {};
}

}  // namespace qrmd
