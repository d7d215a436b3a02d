#include "reactors/cgroups/pod_tree.h"

#include <sys/stat.h>

#include <algorithm>

#include "reactors/cgroups/loan.h"

namespace qrmd {
namespace {

std::uint64_t inode_of(const std::filesystem::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 ? status.st_ino : 0;
}

// Runtimes name a container's cgroup "ID", "crio-ID" or "cri-containerd-ID.scope". CRI-O keeps its
// monitor beside it, in "crio-conmon-ID".
std::string container_in(const Cgroup& cgroup, const StringMap& runtime_ids) {
  const std::string stem = cgroup.name.stem();
  if (stem.contains("conmon")) return {};
  for (const auto& [name, id] : runtime_ids) {
    if (stem == id || stem.ends_with("-" + id)) return name;
  }
  return {};
}

}  // namespace

void settle_idle(CgroupFiles& files, const Cgroup& cgroup, bool idle) {
  if (!idle) {
    Loan::repay(files, cgroup, idle_class);
  } else if (auto loan = Loan::look(files, cgroup, idle_class)) {
    loan->set({1});
  }
}

PodCgroup PodTree::ids() const {
  const std::scoped_lock lock{mutex_};
  return ids_;
}

std::vector<Cgroup> PodTree::children() const {
  const std::scoped_lock lock{mutex_};
  std::vector<Cgroup> cgroups(children_.size());
  std::ranges::transform(children_, cgroups.begin(), &Child::cgroup);
  return cgroups;
}

std::optional<Cgroup> PodTree::container(std::string_view name) const {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(children_, name, &Child::container);
  if (name.empty() || found == children_.end()) return std::nullopt;
  return found->cgroup;
}

void PodTree::survey(const StringMap& runtime_ids) {
  PodCgroup ids{.cgroup = cgroup_,
                .id = inode_of(cgroup_.folder("cpu")),
                .unified_id = inode_of(cgroup_.folder("unified"))};
  std::vector<Child> children;
  for (const Cgroup& child : children_of(cgroup_, "cpu")) {
    children.push_back({child, container_in(child, runtime_ids)});
    ids.container_ids.push_back(inode_of(child.folder("cpu")));
  }
  const bool started = !children.empty() || !processes_of(cgroup_, "cpu").empty();

  const std::scoped_lock lock{mutex_};
  if (ids == ids_ && started == started_ &&
      std::ranges::equal(children, children_, {}, &Child::container, &Child::container)) {
    return;
  }
  ids_ = std::move(ids);
  children_ = std::move(children);
  started_ = started;
  cpus_.reset();
  mems_.reset();
  rules_.reset();
}

void PodTree::settle_cpu(const Orders& orders, Effort effort) {
  const std::scoped_lock lock{mutex_};
  const auto [plan, throttles] = orders();
  const Pod* pod = plan->snapshot->pods().find(uid_);
  if (pod == nullptr) return;

  if (effort != Effort::quota && plan->settings.cpusets) {
    auto cpus = cpu_placing(*plan->snapshot, *throttles, *pod);
    if (const bool same = cpus == cpus_; !same || effort == Effort::repair) {
      pinned_ = settle_pins(files_, pins(cpus), same && pinned_);
      cpus_ = std::move(cpus);
    }
    unthrottled_.reset();
    if (throttle_of(*throttles, *pod) != nullptr) {
      unthrottled_ = cpu_placing(*plan->snapshot, {}, *pod);
    }
  } else if (effort != Effort::quota) {
    // A reload may have turned cpusets off while a throttle had narrowed one.
    if (const auto cpus = std::exchange(unthrottled_, {})) settle_pins(files_, pins(*cpus));
    cpus_.reset();
  }

  Rules wanted = rules(*plan, *throttles, *pod);
  if (wanted == rules_ && effort != Effort::repair) return;
  settle_quotas(wanted);
  if (effort == Effort::repair || !rules_ || wanted.idle != rules_->idle) {
    settle_idle(files_, cgroup_, wanted.idle);
  }
  rules_ = std::move(wanted);
}

void PodTree::settle_mems(const Plan& plan, Effort effort, Chores& chores) {
  const Pod* pod = plan.snapshot->pods().find(uid_);
  if (pod == nullptr || !plan.settings.cpusets) return;
  auto mems = memory_placing(*plan.snapshot, *pod);
  const bool same = mems == mems_;
  if (same && effort != Effort::repair) return;
  if (!same) mems_pinned_ = std::make_shared<bool>(false);
  chores.post("mems " + uid_.text, [&files = files_, wanted = pins(mems), pinned = mems_pinned_] {
    *pinned = settle_pins(files, wanted, *pinned);
    return false;
  });
  mems_ = std::move(mems);
}

void PodTree::release() {
  const std::scoped_lock lock{mutex_};
  if (const auto cpus = std::exchange(unthrottled_, {})) settle_pins(files_, pins(*cpus));
  settle_quotas({.containers = std::vector<QuotaRule>(children_.size())});
  settle_idle(files_, cgroup_, false);
}

template <class Set>
Pins<Set> PodTree::pins(const Placing<Set>& placing) const {
  Pins<Set> result{cgroup_, placing.whole};
  for (const auto& [cgroup, container] : children_) {
    if (const Set* set = placing.of(container)) result.containers.emplace_back(cgroup, *set);
  }
  return result;
}

PodTree::Rules PodTree::rules(const Plan& plan, const Throttles& throttles, const Pod& pod) const {
  // The kubelet writes a pod's weight just after it makes the cgroup, which the class would refuse.
  Rules wanted{.pod = {.cap = plan.cap(cgroup_)},
               .ceiling = plan.ceiling(cgroup_),
               .idle = started_ && plan.idle(cgroup_)};
  if (const Throttle* throttle = throttle_of(throttles, pod);
      throttle != nullptr && throttle->cpu) {
    wanted.pod.cap = tighter(wanted.pod.cap, throttle->cpu);
    wanted.pod.period = throttle->period;
  }
  // A quota goes only once the pin that takes its place holds.
  const auto unmetered = [&](const std::string& container) {
    return plan.settings.lift_quotas && pinned_ && cpus_ && cpus_->of(container) != nullptr &&
           sole_owner(*plan.snapshot, pod, container);
  };
  wanted.pod.lifted = started_ && unmetered({});
  wanted.pod.burst = burst_of(pod);
  for (const auto& [cgroup, container] : children_) {
    wanted.containers.push_back(
        {.lifted = unmetered(container), .cap = plan.cap(cgroup), .burst = wanted.pod.burst});
    wanted.pod.lifted |= wanted.containers.back().lifted;
  }
  return wanted;
}

void PodTree::settle_quotas(const Rules& rules) {
  std::vector<RuledCgroup> containers;
  containers.reserve(children_.size());
  for (std::size_t index = 0; index < children_.size(); ++index) {
    containers.push_back({children_[index].cgroup, rules.containers[index]});
  }
  qrmd::settle_quotas(files_, {cgroup_, rules.pod}, std::move(containers), rules.ceiling);
}

}  // namespace qrmd
