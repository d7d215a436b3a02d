#pragma once

#include <filesystem>
#include <functional>

#include "metrics/sample_board.h"
#include "metrics/sampler.h"
#include "reactors/eviction/settings.h"
#include "reactors/eviction/view.h"

namespace qrmd::eviction {

// Makes views from the ledger and the kernel. For one thread at a time.
class Survey {
 public:
  // Pods are measured this often. The views between read only the zones, unless one is short.
  static constexpr Milliseconds period{5'000};

  struct Sources {
    std::filesystem::path machine_root;  // Holds proc/ and sys/. Empty for a described machine.
    std::filesystem::path cgroup_root;   // Empty where the pods' cgroups cannot be seen.
    PressureBoard* pressure = nullptr;
    const SampleBoard* samples = nullptr;
    // What the cluster says of a pod. Without it, every pod is running.
    std::function<Standing(const PodIntent&)> standing;
  };

  Survey(Sources sources, Options options, const Machine& machine);

  // With no reclaimed pod it reads nothing. What cannot be read is left out.
  View look(const Snapshot& snapshot, Instant now);

 private:
  Candidate describe(const Snapshot& snapshot, const Pod& pod) const;
  std::vector<Zone> read_zones(const Snapshot& snapshot, Instant now) const;
  bool measure(const Snapshot& snapshot, Instant now);
  void keep(const Sample& sample, const std::map<PodUid, Cgroup>& cgroups);
  void weigh_pods(const View& view);

  Sources sources_;
  Options options_;
  std::optional<PodCgroups> cgroups_;
  std::optional<Sampler> sampler_;

  // As last measured.
  Instant next_measure_;
  std::optional<Cgroup> tree_;
  std::map<PodUid, Cgroup> pod_cgroups_;
  std::map<PodUid, ByNode<Bytes>> memory_;
  std::vector<Overdraft> overdrafts_;
  Sample cpu_;
};

}  // namespace qrmd::eviction
