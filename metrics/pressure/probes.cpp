#include <bpf/bpf.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <ranges>

#include "metrics/pressure/probes_abi.h"
#include "metrics/pressure/sensor.h"
#include "state/descriptor.h"
#include "state/poll_until.h"
#include "state/refusal.h"

#include "metrics/pressure/probes.skel.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// However many threads suffer, one pod on one node wakes us no more often than this.
constexpr auto alarm_gap = 2ms;
// Each look is an interrupt, for the most part at a reclaimed pod's cost.
constexpr auto look_gap = 500us;
// This bounds the suppressor's work, however many CPUs there are.
constexpr auto blocked_gap = 200us;
// A pod that held the CPU for less than this part of a wait is a bystander.
constexpr int least_share = 8;

template <auto Free>
using Freeing = decltype([](auto* object) { Free(object); });
using Skeleton = std::unique_ptr<probes_bpf, Freeing<probes_bpf__destroy>>;

nanoseconds to_duration(__u64 count) { return nanoseconds{static_cast<std::int64_t>(count)}; }
__u64 to_count(nanoseconds duration) { return static_cast<__u64>(duration.count()); }

int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN) return 0;
  std::array<char, 4096> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  spdlog::warn("{}", trim(line.data()));
  return 0;
}

Losses to_losses(const tally& counted) {
  Losses losses{.waited = to_duration(counted.waited),
                .behind_reclaimed = to_duration(counted.behind_reclaimed.total),
                .in_reclaim = to_duration(counted.in_reclaim.total)};
  nanoseconds bound{shortest_bound};
  for (const auto count : counted.waits) {
    losses.waits.push_back({std::exchange(bound, 2 * bound), count});
  }
  losses.waits.back().bound.reset();
  return losses;
}

CpuSet neighbourhood(const Topology& topology, CpuId cpu) {
  return topology.cache(cpu) & topology.node(topology.node_of(cpu)).cpus;
}

bool post_lookouts(const probes_bpf& programs, const CpuSet& cpus) {
  return std::ranges::all_of(cpus, [&](CpuId cpu) {
    const __u32 key = format_as(cpu);
    bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &key, .ctx_size_in = sizeof key};
    return bpf_prog_test_run_opts(bpf_program__fd(programs.progs.post_lookout), &run) == 0 &&
           run.retval == 0;
  });
}

class Probes final : public Sensor {
 public:
  Probes(const Topology& topology, Skeleton programs)
      : topology_(topology),
        programs_(std::move(programs)),
        ring_(ring_buffer__new(bpf_map__fd(programs_->maps.alarms), hear, this, nullptr)) {}

  bool listening() const { return ring_ != nullptr; }

  SensorKind kind() const override { return SensorKind::ebpf; }
  std::chrono::milliseconds pace() const override { return 2 * alarm_gap; }

  std::expected<void, std::string> watch(SensedPods pods) override {
    std::map<__u64, Known> wanted;
    for (const auto& [uid, pod] : pods) wanted[pod.cgroup_id] = {uid, pod.reclaimed};

    Pods known = *known_.load();
    bool changed = std::erase_if(known, [&](const auto& pod) {
                     const auto found = wanted.find(pod.first);
                     if (found != wanted.end() && found->second == pod.second) return false;
                     remove(pod.first);
                     return true;
                   }) > 0;
    std::expected<void, std::string> outcome;
    for (const auto& [id, pod] : wanted) {
      if (known.contains(id)) continue;
      if (add(id, pod.reclaimed)) {
        known[id] = pod;
        changed = true;
      } else {
        outcome = system_failure("cannot watch all {} pods; the limit is {}", wanted.size(),
                                 std::size_t{most_watched_pods});
        remove(id);
      }
    }
    if (changed) ++programs_->bss->generation;
    known_ = std::make_shared<const Pods>(std::move(known));
    const auto switched = set_active(any_reclaimed(pods));
    return switched ? outcome : switched;
  }

  Findings await(int bell, std::optional<Moment> deadline) override {
    std::array files{pollfd{bell, POLLIN}, pollfd{bpf_map__fd(programs_->maps.alarms), POLLIN}};
    poll_until(files, deadline);
    ring_buffer__consume(ring_.get());
    return std::exchange(heard_, {});
  }

  SensorReadings readings() const override {
    SensorReadings readings{.active = active_, .lost_alarms = programs_->bss->lost_alarms};
    const auto known = known_.load();
    for (const auto& [id, pod] : *known) {
      for (const NumaId node : topology_.cpu_nodes()) {
        const tally_key key{id, format_as(node)};
        tally counted{};
        if (bpf_map_lookup_elem(tallies(), &key, &counted) != 0) break;
        if (counted.waited + counted.in_reclaim.total == 0) continue;
        readings.losses[pod.uid][node] = to_losses(counted);
      }
    }
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, programs_->obj) {
      if (program == programs_->progs.post_lookout) continue;
      bpf_prog_info info{};
      __u32 size = sizeof info;
      if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) != 0) continue;
      readings.costs[bpf_program__name(program)] = {info.run_cnt, to_duration(info.run_time_ns)};
    }
    return readings;
  }

  std::expected<void, std::string> set_active(bool active) {
    if (active == active_) return {};
    std::expected<void, std::string> outcome;
    if (active && (!empty_seats() || probes_bpf__attach(programs_.get()) != 0)) {
      outcome = system_failure("cannot attach the eBPF programs");
    }
    active_ = active && outcome;
    if (!active_) probes_bpf__detach(programs_.get());
    return outcome;
  }

 private:
  struct Known {
    PodUid uid;
    bool reclaimed = false;
    bool operator==(const Known&) const = default;
  };
  using Pods = std::map<__u64, Known>;  // By cgroup id.

  int roles() const { return bpf_map__fd(programs_->maps.roles); }
  int tallies() const { return bpf_map__fd(programs_->maps.tallies); }

  bool empty_seats() const {
    return std::ranges::all_of(topology_.cpus(), [&](CpuId cpu) {
      const CpuSet ring = neighbourhood(topology_, cpu);
      const auto next = std::ranges::next(std::ranges::find(ring, cpu));
      const __u32 key = format_as(cpu);
      const seat empty{.neighbour = format_as(next == ring.end() ? ring.front() : *next)};
      return bpf_map_update_elem(bpf_map__fd(programs_->maps.seats), &key, &empty, BPF_ANY) == 0;
    });
  }

  bool add(__u64 id, bool reclaimed) const {
    for (const NumaId node : reclaimed ? NodeSet{} : topology_.cpu_nodes()) {
      const tally_key key{id, format_as(node)};
      const tally nothing{};
      if (bpf_map_update_elem(tallies(), &key, &nothing, BPF_ANY) != 0) return false;
    }
    const __u32 role = reclaimed ? role_reclaimed : role_protected;
    return bpf_map_update_elem(roles(), &id, &role, BPF_ANY) == 0;
  }

  void remove(__u64 id) const {
    bpf_map_delete_elem(roles(), &id);
    for (const NumaId node : topology_.cpu_nodes()) {
      const tally_key key{id, format_as(node)};
      bpf_map_delete_elem(tallies(), &key);
    }
  }

  static int hear(void* self, void* data, std::size_t /*size*/) {
    static_cast<Probes*>(self)->hear(*static_cast<const struct alarm*>(data));
    return 0;
  }

  void hear(const struct alarm& raised) {
    const auto known = known_.load();
    const auto victim = known->find(raised.victim);
    const auto cpu = static_cast<CpuId>(raised.cpu);
    if (victim == known->end() || !topology_.cpus().contains(cpu)) return;
    if (raised.kind == alarm_blocked) {
      heard_.blocked.insert(cpu);
      return;
    }

    const NumaId node = topology_.node_of(cpu);
    Pressure pressure{.stall = raised.kind == alarm_reclaim ? Stall::reclaim : Stall::cpu_wait,
                      .victim = victim->second.uid,
                      .node = node,
                      .cpus = topology_.node(node).cpus,
                      .stalled = to_duration(raised.stalled),
                      .onset = Moment{to_duration(raised.onset)}};
    if (pressure.stall == Stall::cpu_wait) {
      pressure.cpus = neighbourhood(topology_, cpu);
      pressure.contested = {cpu};
    }

    std::map<__u64, __u64> held;
    __u64 total = 0;
    for (const auto& holder : raised.holders) {
      held[holder.pod] += holder.held;
      total += holder.held;
    }
    for (const auto& [id, time] : held) {
      const auto offender = known->find(id);
      if (offender == known->end() || time == 0 || time * least_share < total) continue;
      pressure.offenders.push_back(offender->second.uid);
    }
    heard_.pressures.push_back(std::move(pressure));
  }

  const Topology& topology_;
  Skeleton programs_;
  std::unique_ptr<ring_buffer, Freeing<ring_buffer__free>> ring_;
  std::atomic<std::shared_ptr<const Pods>> known_{std::make_shared<const Pods>()};
  std::atomic<bool> active_ = false;
  Findings heard_;
};

}  // namespace

std::expected<std::unique_ptr<Sensor>, std::string> load_probes(const Topology& topology,
                                                                const Thresholds& thresholds) {
  libbpf_set_print(log_libbpf);
  Skeleton programs{probes_bpf__open()};
  if (!programs) return system_failure("cannot open the eBPF programs");
  *programs->rodata = {.wait_threshold = to_count(thresholds.cpu_wait),
                       .reclaim_threshold = to_count(thresholds.reclaim),
                       .window = to_count(Thresholds::window),
                       .alarm_gap = to_count(alarm_gap),
                       .look_gap = to_count(look_gap),
                       .blocked_gap = to_count(blocked_gap)};
  const auto tallies = most_watched_pods * topology.cpu_nodes().size();
  bpf_map__set_max_entries(programs->maps.tallies, static_cast<__u32>(tallies));
  for (bpf_map* by_cpu : {programs->maps.seats, programs->maps.lookouts}) {
    bpf_map__set_max_entries(by_cpu, format_as(std::ranges::max(topology.cpus())) + 1);
  }
  if (probes_bpf__load(programs.get()) != 0) return system_failure("cannot load the eBPF programs");
  if (!post_lookouts(*programs, topology.cpus())) return system_failure("cannot make eBPF timers");
  // Loading read megabytes of the kernel's types. libbpf has freed them, but malloc would keep
  // them.
  malloc_trim(0);

  auto probes = std::make_unique<Probes>(topology, std::move(programs));
  if (!probes->listening()) return system_failure("cannot map the eBPF ring buffer");
  // A kernel that refuses the hooks must say so now, while the fallback can still be chosen.
  if (const auto tried = probes->set_active(true); !tried) return failure(tried);
  std::ignore = probes->set_active(false);
  return probes;
}

}  // namespace qrmd
