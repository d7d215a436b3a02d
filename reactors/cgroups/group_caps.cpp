#include "reactors/cgroups/group_caps.h"

#include <set>

#include "reactors/cgroups/loan.h"

namespace qrmd {

void GroupCaps::inherit(const Cgroup& cgroup) {
  if (Loan::outstanding(cgroup, cpu_bandwidth) || Loan::outstanding(cgroup, idle_class)) {
    groups_.emplace(cgroup.name, cgroup);
  }
}

void GroupCaps::raise(const Plan& plan, const PodTrees& trees) {
  for (const auto& [name, entry] : plan.entries) groups_.emplace(name, entry.cgroup);
  if (groups_.empty()) return;
  std::set<std::string_view> pods;
  for (const auto& [uid, tree] : trees) pods.insert(tree->cgroup().name.native());
  std::erase_if(groups_, [&](const auto& group) {
    return pods.contains(group.first.native()) || pods.contains(group.first.parent_path().native());
  });
  for (const auto& [name, group] : groups_) {
    settle_group_quota(files_, group, plan.cap(group), plan.ceiling(group), Direction::only_up);
  }
}

void GroupCaps::finish(const Plan& plan) {
  for (auto left = std::exchange(groups_, {}); !left.empty(); left.erase(std::prev(left.end()))) {
    const Cgroup& group = left.rbegin()->second;
    settle_group_quota(files_, group, plan.cap(group), plan.ceiling(group), Direction::any);
    settle_idle(files_, group, plan.idle(group));
    inherit(group);
  }
}

}  // namespace qrmd
