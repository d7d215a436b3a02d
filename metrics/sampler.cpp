#include "metrics/sampler.h"

#include <algorithm>

#include "state/placement.h"
#include "state/refusal.h"
#include "state/spread.h"
#include "state/wall_clock.h"

namespace qrmd {
namespace {

std::map<CpuId, MilliCpu> busy_between(const std::map<CpuId, CpuTicks>& before,
                                       const std::map<CpuId, CpuTicks>& after) {
  std::map<CpuId, MilliCpu> busy;
  for (const auto& [cpu, ticks] : after) {
    const auto earlier = before.find(cpu);
    if (earlier == before.end()) continue;
    // The kernel's idle and iowait figures can step back.
    const auto worked = std::max<std::int64_t>(ticks.busy - earlier->second.busy, 0);
    const auto all = worked + std::max<std::int64_t>(ticks.idle - earlier->second.idle, 0);
    if (all > 0) busy[cpu] = MilliCpu{1000 * worked / all};
  }
  return busy;
}

// How busy the CPUs that a pod may run on were, by node.
ByNode<MilliCpu> busy_under(const Snapshot& snapshot, const Pod& pod,
                            const std::map<CpuId, MilliCpu>& busy) {
  const CpuSet cpus = cpus_of(snapshot, pod, {}).value_or(snapshot.topology().cpus());
  ByNode<MilliCpu> sum;
  for (const auto& [cpu, used] : busy) {
    if (cpus.contains(cpu)) sum[snapshot.topology().node_of(cpu)] += used;
  }
  return sum;
}

}  // namespace

std::expected<Sample, std::string> Sampler::take(const Snapshot& snapshot,
                                                 std::chrono::steady_clock::time_point now) {
  auto ticks = cpu_ticks(root_);
  if (!ticks) return failure(ticks);
  auto memory = node_memory(root_, snapshot.topology().node_ids());
  if (!memory) return failure(memory);

  Sample sample{.at = wall_clock(), .memory = std::move(*memory)};
  Counters counters{.at = now, .ticks = std::move(*ticks)};
  snapshot.pods().for_each([&](const Pod& pod) {
    if (pod.rules().qos != QosClass::reclaimed) return;
    const auto cgroup = cgroup_of(pod);
    if (!cgroup) return;
    counters.cgroups.emplace(pod.intent.uid, *cgroup);
    if (const auto time = cpu_time(*cgroup)) counters.pods[pod.intent.uid] = *time;
    sample.reclaimed[pod.intent.uid].memory = used_memory(*cgroup).value_or(ByNode<Bytes>{});
  });

  skipped_ = !skipped_ && lost_a_pod(counters);
  if (!skipped_ && now > baseline_.at) add_cpu_use(sample, snapshot, counters);
  baseline_ = std::move(counters);
  return sample;
}

// A search tries every parent, and costs far more than the reading. Only a bound pod can turn up
// under another parent while its first cgroup stays.
std::optional<Cgroup> Sampler::cgroup_of(const Pod& pod) const {
  const auto known = baseline_.cgroups.find(pod.intent.uid);
  std::error_code gone;
  if (known != baseline_.cgroups.end() && !reclaimed_node(pod) &&
      is_directory(known->second.folder("memory"), gone)) {
    return known->second;
  }
  return cgroups_.find(pod.intent.uid);
}

bool Sampler::lost_a_pod(const Counters& counters) const {
  return std::ranges::any_of(baseline_.pods, [&](const auto& before) {
    const auto after = counters.pods.find(before.first);
    return after == counters.pods.end() || after->second.inode != before.second.inode ||
           after->second.used < before.second.used;
  });
}

void Sampler::add_cpu_use(Sample& sample, const Snapshot& snapshot,
                          const Counters& counters) const {
  auto busy = busy_between(baseline_.ticks, counters.ticks);
  if (busy.empty()) return;
  for (const auto& [uid, time] : counters.pods) {
    const auto before = baseline_.pods.find(uid);
    const bool known = before != baseline_.pods.end() && before->second.inode == time.inode;
    // A new cgroup counts from zero.
    const std::chrono::duration<double> used = known ? time.used - before->second.used : time.used;
    const MilliCpu mean{static_cast<std::int64_t>(1000 * used / (counters.at - baseline_.at))};

    // v2 does not say where a cgroup ran, so its time is put where there was work.
    const auto weights = busy_under(snapshot, *snapshot.pods().find(uid), busy);
    MilliCpu possible;
    for (const auto& [id, weight] : weights) possible += weight;
    // One that seems to have done more than its CPUs did is older than the baseline.
    if (mean < MilliCpu{} || (!known && mean > possible + whole_cpus(1))) continue;
    sample.reclaimed[uid].cpu = spread(std::min(mean, possible), weights);
  }
  sample.busy = std::move(busy);
}

}  // namespace qrmd
