#include "reactors/cgroups/pages.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "metrics/cgroup_use.h"
#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

constexpr Bytes reclaim_step = mib(32);
constexpr int most_steps_for_dying = 10;

// Whether the kernel found that much.
bool reclaim_once(CgroupFiles& files, const Cgroup& cgroup, Bytes amount) {
  const auto error = files.try_write(cgroup, reclaim_file(cgroup), std::to_string(amount.value));
  if (error && error != std::errc::resource_unavailable_try_again) {
    files.failed(cgroup, reclaim_file(cgroup), error.message());
  }
  return !error && cgroup.v2 && !files.dry_run();
}

void migrate(CgroupFiles& files, const Cgroup& cgroup, NumaId from, NumaId to) {
  constexpr unsigned bits = std::numeric_limits<unsigned long>::digits;
  const auto mask_of = [](NumaId node) {
    std::array<unsigned long, NodeSet::limit / bits> mask{};
    mask.at(format_as(node) / bits) = 1UL << (format_as(node) % bits);
    return mask;
  };
  for (const pid_t process : processes_of(cgroup, "memory")) {
    // A process outside our PID namespace is listed as 0, which would mean qrmd itself.
    if (process == 0) {
      files.failed(cgroup, "memory.numa_stat", "moving pages needs the host's PID namespace");
      return;
    }
    if (syscall(SYS_migrate_pages, process, NodeSet::limit + 1, mask_of(from).data(),
                mask_of(to).data()) < 0 &&
        errno != ESRCH) {
      const auto why = std::generic_category().message(errno);
      files.failed(cgroup, "memory.numa_stat", "cannot move pages: " + why);
    }
  }
  for (const Cgroup& child : children_of(cgroup, "memory")) migrate(files, child, from, to);
}

}  // namespace

std::optional<Bytes> charged_memory(const Cgroup& cgroup) {
  const auto count =
      to_number(text_of(cgroup, cgroup.v2 ? "memory.current" : "memory.usage_in_bytes"));
  return count ? std::optional{Bytes{*count}} : std::nullopt;
}

std::string_view reclaim_file(const Cgroup& cgroup) {
  return cgroup.v2 ? "memory.reclaim" : "memory.force_empty";
}

Chores::Chore reclaiming(CgroupFiles& files, const Cgroup& cgroup, Bytes amount) {
  return [&files, cgroup, left = amount]() mutable {
    const Bytes step = std::min(left, reclaim_step);
    left -= step;
    return step > Bytes{} && reclaim_once(files, cgroup, step);
  };
}

Chores::Chore dropping_cache(CgroupFiles& files, const Cgroup& cgroup) {
  const auto cache =
      number_after(text_of(cgroup, "memory.stat"), cgroup.v2 ? "file" : "total_cache");
  return reclaiming(files, cgroup, Bytes{cache.value_or(0)});
}

Chores::Chore reclaiming_dying(CgroupFiles& files, const Cgroup& cgroup) {
  return [&files, cgroup, steps = 0]() mutable {
    return steps++ < most_steps_for_dying &&
           number_after(text_of(cgroup, "cgroup.stat"), "nr_dying_descendants") > 0 &&
           reclaim_once(files, cgroup, reclaim_step);
  };
}

Chores::Chore balancing(CgroupFiles& files, Balance balance,
                        std::map<ContainerId, Cgroup> cgroups) {
  return [&files, left = std::move(balance), cgroups = std::move(cgroups)]() mutable {
    if (left.destinations.empty() || files.dry_run()) return false;
    const NumaId destination = left.destinations.front();
    left.destinations.erase(left.destinations.begin());
    for (const auto& [id, cgroup] : cgroups) {
      if (!left.containers[id].contains(destination)) continue;
      const auto on_source = [&] {
        return used_memory(cgroup).value_or(ByNode<Bytes>{})[left.source];
      };
      const Bytes before = on_source();
      migrate(files, cgroup, left.source, destination);
      left.enough -= before - on_source();
    }
    return left.enough > Bytes{};
  };
}

}  // namespace qrmd
