#pragma once

#include <chrono>
#include <expected>
#include <filesystem>
#include <map>
#include <string>

#include "metrics/cgroup_use.h"
#include "metrics/node_use.h"
#include "state/sample.h"
#include "state/snapshot.h"

namespace qrmd {

// Measures the machine and its reclaimed pods. For one thread at a time.
class Sampler {
 public:
  // `root` is the folder that holds proc/ and sys/.
  Sampler(std::filesystem::path root, PodCgroups cgroups)
      : root_(std::move(root)), cgroups_(std::move(cgroups)) {}

  // The first sample has memory only. So has one in which a reclaimed pod's cgroup went, since its
  // last CPU time would be taken for protected pods'; but never two in a row.
  std::expected<Sample, std::string> take(const Snapshot& snapshot,
                                          std::chrono::steady_clock::time_point now);
  // Those of the reclaimed pods, at the last sample.
  const std::map<PodUid, Cgroup>& cgroups() const { return baseline_.cgroups; }

 private:
  struct Counters {
    std::chrono::steady_clock::time_point at;
    std::map<CpuId, CpuTicks> ticks;
    std::map<PodUid, CpuTime> pods;
    std::map<PodUid, Cgroup> cgroups;
  };

  std::optional<Cgroup> cgroup_of(const Pod& pod) const;
  bool lost_a_pod(const Counters& counters) const;
  void add_cpu_use(Sample& sample, const Snapshot& snapshot, const Counters& counters) const;

  std::filesystem::path root_;
  PodCgroups cgroups_;
  Counters baseline_;
  bool skipped_ = false;
};

}  // namespace qrmd
