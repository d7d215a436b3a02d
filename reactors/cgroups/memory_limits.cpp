#include "reactors/cgroups/memory_limits.h"

#include <unistd.h>

#include "metrics/families.h"
#include "reactors/cgroups/loan.h"
#include "reactors/cgroups/pages.h"

namespace qrmd {

MemoryLimits::MemoryLimits(CgroupFiles& files, Milliseconds deadline,
                           prometheus::Registry& registry)
    : files_(files),
      deadline_(deadline),
      overdrawn_(
          gauge_family(registry, "qrmd_cgroups_over_memory_budget",
                       "Cgroups of reclaimed pods that stay over their budget after reclaim.")
              .Add({})) {}

void MemoryLimits::inherit(const Cgroup& cgroup) {
  for (const Control* control : {&hard_limit, &high_limit, &swap_limit}) {
    if (Loan::outstanding(cgroup, *control)) limited_.emplace(cgroup.name, cgroup);
  }
}

void MemoryLimits::settle(MemoryWishes wishes, Instant now) {
  std::erase_if(flushed_, [&](const auto& flush) { return now - flush.second >= deadline_; });
  Overdrafts overdrafts;
  for (const auto& budget : wishes.budgets) enforce(budget, now, wishes, overdrafts);
  overdrafts_ = std::move(overdrafts);
  overdrawn_.Set(static_cast<double>(overdrafts_.size()));

  for (const auto& [name, cgroup] : std::exchange(limited_, {})) wishes.of(cgroup);
  for (const auto& [name, limits] : wishes.limits) {
    settle(limits.cgroup, hard_limit, limits.max);
    settle(limits.cgroup, high_limit, limits.high);
    settle(limits.cgroup, swap_limit, limits.swap);
    inherit(limits.cgroup);
  }
}

// A pod may pass its share while the others leave room. What reclaim cannot take is held at its
// size, and let go at the deadline, since a process can stall on memory.high for good.
void MemoryLimits::enforce(const MemoryWishes::Shares& budget, Instant now, MemoryWishes& wishes,
                           Overdrafts& overdrafts) {
  Bytes excess;
  std::multimap<Bytes, const MemoryWishes::Shares::mapped_type*, std::greater<>> worst_first;
  for (const auto& [name, entry] : budget) {
    const Bytes over = charged_memory(entry.first).value_or(Bytes{}) - entry.second;
    excess += over;
    if (over > Bytes{}) worst_first.emplace(over, &entry);
  }
  for (const auto& [over, entry] : worst_first) {
    if (excess <= Bytes{}) return;
    const auto& [cgroup, share] = *entry;
    // v1 drops a cgroup's whole page cache each time, so one that has just fitted is let be.
    if (flushed_.contains(cgroup.name)) continue;
    const auto known = overdrafts_.find(cgroup.name);
    Overdraft overdraft = known == overdrafts_.end() ? Overdraft{.since = now} : known->second;
    if (known == overdrafts_.end() || now - overdraft.reclaimed >= deadline_) {
      const Bytes target = share + over - std::min(over, excess);
      const Bytes left = reclaim_to(cgroup, target);
      excess -= share + over - left;
      if (left <= target && !cgroup.v2) flushed_[cgroup.name] = now;
      if (left <= target) continue;
      overdraft.reclaimed = now;
      overdraft.held_at = left;
    }
    overdrafts[cgroup.name] = overdraft;
    if (now - overdraft.since < deadline_) {
      auto& high = wishes.of(cgroup).high;
      high = std::min(overdraft.held_at, high.value_or(overdraft.held_at));
    }
  }
}

// Returns what is still charged.
Bytes MemoryLimits::reclaim_to(const Cgroup& cgroup, Bytes target) {
  const auto charged = [&] { return charged_memory(cgroup).value_or(Bytes{}); };
  const auto step = reclaiming(files_, cgroup, charged() - target);
  while (step()) {
  }
  return charged();
}

void MemoryLimits::settle(const Cgroup& cgroup, const Control& control, std::optional<Bytes> wish) {
  if (!wish) {
    Loan::repay(files_, cgroup, control);
    return;
  }
  auto loan = Loan::look(files_, cgroup, control);
  if (!loan) return;
  std::int64_t limit = wish->value;
  if (limit != unlimited) limit -= limit % sysconf(_SC_PAGESIZE);
  // Only swap is ever raised above what the pod was given.
  if (&control != &swap_limit) limit = std::min(limit, loan->own()[0]);
  if (&control == &hard_limit && limit < loan->now()[0]) {
    if (const Bytes left = reclaim_to(cgroup, Bytes{limit}); left.value > limit) {
      files_.failed(
          cgroup, control.name,
          fmt::format("not lowered to {}, as {} cannot be reclaimed", Bytes{limit}, left));
      return;
    }
  }
  loan->set({limit});
}

}  // namespace qrmd
