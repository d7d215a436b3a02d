#include "reactors/cgroups/writer.h"

#include <prometheus/registry.h>

#include "reactors/cgroups/finder.h"
#include "reactors/cgroups/group_caps.h"
#include "reactors/cgroups/knob_desk.h"
#include "reactors/cgroups/loan.h"
#include "reactors/cgroups/pages.h"
#include "state/placement.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

using Effort = PodTree::Effort;
using Sweep = Finder::Sweep;

// Changes that come in a burst are taken together.
constexpr Milliseconds shortest_round{5};

class Writer final : public CgroupWriter, private Observer {
 public:
  Writer(Options options, TreeWatch watch, Dispatcher& dispatcher, ThrottleOverlay& overlay,
         prometheus::Registry& registry, Readiness& readiness)
      : settings_(options.settings),
        dispatcher_(dispatcher),
        overlay_(options.dry_run ? unpublished_ : overlay),
        cgroups_(options.root, dispatcher.snapshot()->machine()),
        files_(options.dry_run, registry, readiness),
        watch_(std::move(watch)),
        finder_(cgroups_, watch_, files_, std::move(options.container_ids)),
        limits_(files_, settings_.memory_high_deadline, registry),
        plan_(std::make_shared<Plan>(Plan{dispatcher.snapshot(), settings_})) {
    dispatcher_.observe(*this);
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  ~Writer() override {
    dispatcher_.forget(*this);
    thread_.request_stop();
    watch_.wake();
    thread_.join();
    overlay_.exchange(std::make_shared<Throttles>());
    settle_cpu(std::make_shared<Plan>(Plan{dispatcher_.snapshot(), settings_}), finder_.trees(),
               {});
    chores_.stop();
    limits_.settle({}, Steady::now());
  }

  void reconfigure(const CgroupSettings& settings) override {
    {
      const std::scoped_lock lock{mutex_};
      next_settings_ = settings;
    }
    watch_.wake();
  }

  void set_throttles(Throttles throttles) override {
    const auto after = std::make_shared<const Throttles>(std::move(throttles));
    const ThrottlesPtr before = overlay_.exchange(after);
    std::vector<std::shared_ptr<PodTree>> changed;
    const auto note = [&](const PodUid& uid) {
      if (auto tree = tree_of(uid)) changed.push_back(std::move(tree));
    };
    for (const auto& [uid, throttle] : *after) {
      const auto old = before->find(uid);
      if (old == before->end() || old->second != throttle) note(uid);
    }
    for (const auto& [uid, throttle] : *before) {
      if (!after->contains(uid)) note(uid);
    }
    for (const Effort effort : {Effort::quota, Effort::changes}) {
      for (const auto& tree : changed) tree->settle_cpu(orders_, effort);
    }
  }

  void reclaim(const PodUid& uid, Bytes amount) override {
    const SnapshotPtr snapshot = dispatcher_.snapshot();
    const Pod* pod = snapshot->pods().find(uid);
    const auto tree = tree_of(uid);
    if (!tree || pod == nullptr || pod->rules().qos != QosClass::reclaimed) return;
    chores_.post("reclaim " + uid.text, reclaiming(files_, tree->cgroup(), amount));
  }

  // The kernel reclaims by cgroup, so each pod that may use the node gives by its size.
  void reclaim(NumaId node, Bytes amount) override {
    chores_.post(fmt::format("reclaim from node {}", node), [this, node, amount] {
      const SnapshotPtr snapshot = dispatcher_.snapshot();
      std::map<PodUid, double> sizes;
      double total = 0;
      snapshot->pods().for_each([&](const Pod& pod) {
        const auto tree = tree_of(pod.intent.uid);
        const NodeSet bound = pod.nodes();
        if (!tree || pod.rules().qos != QosClass::reclaimed) return;
        if (!bound.empty() && !bound.contains(node)) return;
        const Bytes size = charged_memory(tree->cgroup()).value_or(Bytes{});
        if (size > Bytes{}) total += sizes[pod.intent.uid] = static_cast<double>(size.value);
      });
      for (const auto& [uid, size] : sizes) {
        const double share = static_cast<double>(amount.value) * size / total;
        reclaim(uid, Bytes{static_cast<std::int64_t>(share)});
      }
      return false;
    });
  }

  std::shared_ptr<const PodCgroupMap> pod_cgroups() const override {
    const std::scoped_lock lock{mutex_};
    return found_;
  }

  void on_pod_cgroups(std::function<void()> listener) override {
    const std::scoped_lock lock{listener_mutex_};
    listener_ = std::move(listener);
  }

  std::vector<RejectedKnob> advise(const std::vector<KnobSetting>& knobs) override {
    std::vector<RejectedKnob> rejected;
    for (const KnobSetting& knob : knobs) {
      if (const auto taken = knobs_.take(knob); !taken) rejected.push_back(taken.error());
    }
    if (rejected.size() < knobs.size()) watch_.wake();
    return rejected;
  }

  void withdraw_advice(Resource resource) override {
    knobs_.withdraw(resource);
    watch_.wake();
  }

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override {
    const bool skipped_one = after->revision() != before->revision() + 1;
    if (skipped_one || !after->touched().empty() || moves_bystanders(*before, *after)) {
      pods_moved_ = true;
    }
    watch_.wake();
  }

  std::shared_ptr<PodTree> tree_of(const PodUid& uid) const {
    const std::scoped_lock lock{mutex_};
    const auto found = trees_.find(uid);
    return found == trees_.end() ? nullptr : found->second;
  }

  void run(const std::stop_token& stop) {
    for (const Cgroup& tree : cgroups_.trees()) inherit(tree, tree_depth);
    std::vector<std::filesystem::path> news;
    Instant next_repair;
    while (!stop.stop_requested()) {
      const Instant now = Steady::now();
      Sweep sweep = Sweep::none;
      if (const bool reconfigured = take_settings(); reconfigured || now >= next_repair) {
        next_repair = now + settings_.repair_interval;
        sweep = files_.review() && !reconfigured ? Sweep::suspect : Sweep::all;
      }
      round(news, sweep, now);
      std::this_thread::sleep_until(now + shortest_round);
      const bool at_rest =
          plan_->snapshot->pods().size() == 0 && plan_->entries.empty() && !wishing_;
      const Instant due = std::min(next_repair, finder_.next_look().value_or(next_repair));
      if (at_rest) files_.forgive();
      news = watch_.wait(at_rest ? std::nullopt : std::optional{due});
    }
  }

  bool take_settings() {
    const std::scoped_lock lock{mutex_};
    if (!next_settings_) return false;
    settings_ = *std::exchange(next_settings_, {});
    return true;
  }

  // Finds what a run that was killed has left.
  void inherit(const Cgroup& cgroup, int depth) {
    groups_.inherit(cgroup);
    limits_.inherit(cgroup);
    if (depth == 1) return;
    for (const Cgroup& child : children_of(cgroup, "cpu")) inherit(child, depth - 1);
  }

  void round(const std::vector<std::filesystem::path>& news, Sweep sweep, Instant now) {
    const bool pods_moved = pods_moved_.exchange(false);
    const auto plan = std::make_shared<Plan>(Plan{dispatcher_.snapshot(), settings_});
    const auto [surveyed, lost] = finder_.update(*plan->snapshot, news, sweep, now);
    MemoryWishes wishes;
    add_ledger(*plan, wishes, finder_.trees(), cgroups_);
    knobs_.add_standing(*plan, wishes);

    // Most changes on a quiet node are new measurements, which concern only the memory budgets.
    const bool all = pods_moved || plan->entries != plan_->entries;
    PodTrees due = finder_.trees();
    if (!all) std::erase_if(due, [&](const auto& tree) { return !surveyed.contains(tree.first); });

    settle_cpu(plan, due, surveyed);
    for (const auto& tree : lost) tree->release();
    if (!surveyed.empty() || !lost.empty()) publish_ids();

    for (const auto& [uid, tree] : due) {
      tree->settle_mems(*plan, surveyed.contains(uid) ? Effort::repair : Effort::changes, chores_);
    }
    const bool wishing = !wishes.limits.empty() || !wishes.budgets.empty();
    if (std::exchange(wishing_, wishing) || wishing) {
      chores_.post("limits", [this, wanted = std::move(wishes),
                              deadline = settings_.memory_high_deadline]() mutable {
        limits_.set_deadline(deadline);
        limits_.settle(std::move(wanted), Steady::now());
        return false;
      });
    }
  }

  void settle_cpu(const PlanPtr& plan, const PodTrees& due, const std::set<PodUid>& surveyed) {
    groups_.raise(*plan, finder_.trees());
    PodTrees trees = finder_.trees();
    {
      const std::scoped_lock lock{mutex_};
      plan_ = plan;
      trees_.swap(trees);
    }
    for (const auto& [uid, tree] : due) {
      tree->settle_cpu(orders_, surveyed.contains(uid) ? Effort::repair : Effort::changes);
    }
    groups_.finish(*plan);
  }

  void publish_ids() {
    auto found = std::make_shared<PodCgroupMap>();
    for (const auto& [uid, tree] : finder_.trees()) found->emplace(uid, tree->ids());
    if (*found == *found_) return;
    {
      const std::scoped_lock lock{mutex_};
      found_ = std::move(found);
    }
    const std::scoped_lock lock{listener_mutex_};
    if (listener_) listener_();
  }

  CgroupSettings settings_;  // For the writer's thread.
  Dispatcher& dispatcher_;
  ThrottleOverlay unpublished_;  // In a dry run no door may hand a throttle to a kubelet.
  ThrottleOverlay& overlay_;
  const PodCgroups cgroups_;
  CgroupFiles files_;
  TreeWatch watch_;
  std::atomic<bool> pods_moved_ = false;

  // For the writer's thread.
  Finder finder_;
  GroupCaps groups_{files_};
  bool wishing_ = true;  // At first, for what was inherited.
  // For the chores' thread.
  MemoryLimits limits_;

  // Only the writer's thread changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  PlanPtr plan_;
  PodTrees trees_;
  std::shared_ptr<const PodCgroupMap> found_ = std::make_shared<PodCgroupMap>();

  std::optional<CgroupSettings> next_settings_;  // Under the same lock.

  std::mutex listener_mutex_;
  std::function<void()> listener_;

  const PodTree::Orders orders_ = [this] {
    const std::scoped_lock lock{mutex_};
    return std::pair{plan_, overlay_.get()};
  };
  Chores chores_;
  KnobDesk knobs_{cgroups_,
                  [this](const ContainerId& id) {
                    const auto tree = tree_of(id.pod);
                    return tree ? tree->container(id.name) : std::nullopt;
                  },
                  files_, chores_};
  std::jthread thread_;
};

}  // namespace

std::expected<std::unique_ptr<CgroupWriter>, std::string> CgroupWriter::start(
    Options options, Dispatcher& dispatcher, ThrottleOverlay& overlay,
    prometheus::Registry& registry, Readiness& readiness) {
  auto watch = TreeWatch::open();
  if (!watch) return failure(watch);
  return std::make_unique<Writer>(std::move(options), std::move(*watch), dispatcher, overlay,
                                  registry, readiness);
}

}  // namespace qrmd
