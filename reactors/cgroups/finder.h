#pragma once

#include <set>

#include "reactors/cgroups/planning.h"
#include "reactors/cgroups/tree_watch.h"
#include "reactors/cgroups/write_log.h"

namespace qrmd {

// Keeps a tree for each pod of the ledger that has a cgroup. A runtime writes a cgroup's files some
// time after it makes the folder, and reports the container's id later still, so each piece of news
// about a pod is followed by a few looks at growing distances. For one thread.
class Finder {
 public:
  struct Round {
    std::set<PodUid> surveyed;
    std::vector<std::shared_ptr<PodTree>> lost;  // Their pods have left the ledger, or moved.
  };
  // Which pods are surveyed, beyond those that are due a look.
  enum class Sweep : std::uint8_t {
    none,
    suspect,  // Those that may have changed, and a few of the others in turn.
    all,
  };
  using RuntimeIds = std::function<StringMap(const PodIntent&)>;

  Finder(const PodCgroups& cgroups, TreeWatch& watch, CgroupFiles& files, RuntimeIds runtime_ids)
      : cgroups_(cgroups), watch_(watch), files_(files), runtime_ids_(std::move(runtime_ids)) {}

  const PodTrees& trees() const { return trees_; }
  std::optional<Instant> next_look() const;

  // `news` are the folders that came or went.
  Round update(const Snapshot& snapshot, const std::vector<std::filesystem::path>& news,
               Sweep sweep, Instant now);

 private:
  struct Looks {
    std::uint64_t serial = 0;
    Instant next;
    Milliseconds pause{};
    StringMap runtime_ids;  // At the last survey.
  };

  bool passes_over(const Pod& pod, Sweep sweep) const;
  void survey(const Pod& pod, const StringMap& runtime_ids, Round& round);
  void lose(const PodUid& uid, Round& round);

  const PodCgroups& cgroups_;
  TreeWatch& watch_;
  CgroupFiles& files_;
  RuntimeIds runtime_ids_;
  WriteLog writes_;
  std::uint64_t sweeps_ = 0;
  PodTrees trees_;
  std::map<PodUid, Looks> looks_;  // For every pod of the ledger.
};

}  // namespace qrmd
