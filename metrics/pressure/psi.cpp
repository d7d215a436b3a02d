#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>

#include "metrics/cgroup_files.h"
#include "metrics/cgroup_use.h"
#include "metrics/kernel_file.h"
#include "metrics/pressure/sensor.h"
#include "state/descriptor.h"
#include "state/poll_until.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using std::chrono::microseconds;

// Older kernels take no shorter window, and newer ones without CAP_SYS_RESOURCE none under 2 s.
constexpr std::array<microseconds, 2> windows{500ms, 2s};
// PSI also counts waits behind a pod's own threads, so it takes more than the probes do: this part
// of a window. An offender must have run for as long.
constexpr int least_share = 20;

std::expected<Descriptor, std::string> open_trigger(const fs::path& file, microseconds window) {
  Descriptor trigger{open(file.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  const auto rule = fmt::format("some {} {}", window.count() / least_share, window.count());
  if (trigger && write(trigger.get(), rule.c_str(), rule.size() + 1) > 0) return trigger;
  return system_failure("cannot set a PSI trigger on {}", quote(file.native()));
}

// Each holds a descriptor, and admission must never run out of those.
std::size_t most_triggers() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur / 2;
}

// How often the pod or one of its containers has met its own limit.
std::int64_t limit_hits(const Cgroup& cgroup, Stall stall) {
  const auto hits_in = [&](const Cgroup& one) {
    if (stall == Stall::cpu_wait) {
      return number_after(text_of(one, "cpu.stat"), "nr_throttled").value_or(0);
    }
    if (!one.v2) return to_number(text_of(one, "memory.failcnt")).value_or(0);
    const auto events = text_of(one, "memory.events");
    return number_after(events, "high").value_or(0) + number_after(events, "max").value_or(0);
  };
  std::int64_t hits = hits_in(cgroup);
  for (const Cgroup& child : children_of(cgroup, stall == Stall::cpu_wait ? "cpu" : "memory")) {
    hits += hits_in(child);
  }
  return hits;
}

class Psi final : public Sensor {
 public:
  Psi(const Topology& topology, fs::path unified, microseconds window)
      : topology_(topology), unified_(std::move(unified)), window_(window) {}

  SensorKind kind() const override { return SensorKind::psi; }
  std::chrono::milliseconds pace() const override {
    return std::chrono::ceil<std::chrono::milliseconds>(2 * window_);
  }

  std::expected<void, std::string> watch(SensedPods pods) override {
    pods_ = std::move(pods);
    active_ = any_reclaimed(pods_);
    std::erase_if(triggers_, [&](const auto& trigger) {
      const auto pod = pods_.find(trigger.first.first);
      return !active_ || pod == pods_.end() || pod->second.cgroup_id != trigger.second.cgroup_id;
    });
    std::expected<void, std::string> outcome;
    for (const auto& [uid, pod] : pods_) {
      for (const auto& [stall, name] : {std::pair{Stall::cpu_wait, "cpu.pressure"},
                                        std::pair{Stall::reclaim, "memory.pressure"}}) {
        if (!active_ || pod.reclaimed || triggers_.contains({uid, stall})) continue;
        if (triggers_.size() >= most_triggers()) {
          return std::unexpected(
              fmt::format("cannot watch more than {} pods with PSI; raise the limit on open files",
                          triggers_.size() / 2));
        }
        auto file = open_trigger(unified_ / pod.cgroup.name / name, window_);
        if (file) {
          triggers_[{uid, stall}] = {std::move(*file), pod.cgroup_id};
        } else {
          outcome = failure(file);
        }
      }
    }
    return outcome;
  }

  Findings await(int bell, std::optional<Moment> deadline) override {
    std::vector<pollfd> files{{bell, POLLIN}};
    for (const auto& [key, trigger] : triggers_) files.push_back({trigger.file.get(), POLLPRI});
    poll_until(files, deadline);

    std::vector<Pressure> pressures;
    auto file = files.begin();
    for (auto& [key, trigger] : triggers_) {
      const auto events = (++file)->revents;
      if ((events & POLLERR) != 0) {
        trigger.file = {};  // Its cgroup has gone.
      } else if (events != 0) {
        judge(key.first, key.second, trigger, pressures);
      }
    }
    return {.pressures = std::move(pressures)};
  }

  SensorReadings readings() const override { return {.active = active_}; }

 private:
  // The counters when a trigger fired.
  struct Look {
    Moment at;
    std::int64_t limit_hits = 0;
    std::map<PodUid, microseconds> cpu_time;  // Of the reclaimed pods on the victim's CPUs.
  };
  struct Trigger {
    Descriptor file;
    std::uint64_t cgroup_id = 0;
    Look last;
  };

  Look look_at(const SensedPod& victim, Stall stall) const {
    Look look{Moment::clock::now(), limit_hits(victim.cgroup, stall)};
    for (const auto& [uid, pod] : pods_) {
      if (stall != Stall::cpu_wait || !pod.reclaimed || !pod.cpus.meets(victim.cpus)) continue;
      if (const auto time = cpu_time(pod.cgroup)) look.cpu_time[uid] = time->used;
    }
    return look;
  }

  // Nothing is read while all is well, so the first firing only gives the counters a baseline.
  void judge(const PodUid& uid, Stall stall, Trigger& trigger, std::vector<Pressure>& pressures) {
    const SensedPod& victim = pods_.at(uid);
    const Look before = std::exchange(trigger.last, look_at(victim, stall));
    const Look& now = trigger.last;
    if (now.at - before.at > 4 * window_ || now.limit_hits != before.limit_hits) return;

    const NodeSet nodes = topology_.nodes_of(victim.cpus);
    for (const NumaId node : nodes) {
      Pressure pressure{.stall = stall,
                        .victim = uid,
                        .node = node,
                        .cpus = topology_.node(node).cpus & victim.cpus,
                        .stalled = window_ / least_share / static_cast<int>(nodes.size()),
                        .onset = before.at};
      for (const auto& [pod, time] : now.cpu_time) {
        const auto earlier = before.cpu_time.find(pod);
        if (earlier == before.cpu_time.end() || !pods_.at(pod).cpus.meets(pressure.cpus)) continue;
        if (time - earlier->second >= window_ / least_share) pressure.offenders.push_back(pod);
      }
      if (stall == Stall::reclaim || !pressure.offenders.empty()) {
        pressures.push_back(std::move(pressure));
      }
    }
  }

  const Topology& topology_;
  fs::path unified_;
  microseconds window_;
  SensedPods pods_;
  std::map<std::pair<PodUid, Stall>, Trigger> triggers_;
  std::atomic<bool> active_ = false;
};

}  // namespace

std::expected<std::unique_ptr<Sensor>, std::string> open_psi(const Topology& topology,
                                                             const fs::path& cgroup_root) {
  std::error_code ignored;
  const bool v2 = fs::exists(cgroup_root / "cgroup.controllers", ignored);
  const fs::path unified = v2 ? cgroup_root : cgroup_root / "unified";
  std::expected<Descriptor, std::string> tried;
  for (const auto window : windows) {
    tried = open_trigger(unified / "cpu.pressure", window);
    if (tried) return std::make_unique<Psi>(topology, unified, window);
  }
  return failure(tried);
}

}  // namespace qrmd
