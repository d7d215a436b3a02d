#pragma once

#include <set>

#include "reactors/cgroups/planning.h"
#include "reactors/cgroups/tree_watch.h"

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
  using RuntimeIds = std::function<StringMap(const PodIntent&)>;

  Finder(const PodCgroups& cgroups, TreeWatch& watch, CgroupFiles& files, RuntimeIds runtime_ids)
      : cgroups_(cgroups), watch_(watch), files_(files), runtime_ids_(std::move(runtime_ids)) {}

  const PodTrees& trees() const { return trees_; }
  std::optional<Instant> next_look() const;

  // `news` are the folders that came or went.
  Round update(const Snapshot& snapshot, const std::vector<std::filesystem::path>& news, bool all,
               Instant now);

 private:
  struct Looks {
    std::uint64_t serial = 0;
    Instant next;
    Milliseconds pause{};
  };

  void survey(const Pod& pod, Round& round);
  void lose(const PodUid& uid, Round& round);

  const PodCgroups& cgroups_;
  TreeWatch& watch_;
  CgroupFiles& files_;
  RuntimeIds runtime_ids_;
  PodTrees trees_;
  std::map<PodUid, Looks> looks_;  // For every pod of the ledger.
};

}  // namespace qrmd
