#pragma once

#include <map>
#include <memory>
#include <optional>

#include "metrics/pod_cgroups.h"
#include "reactors/cgroups/settings.h"
#include "state/snapshot.h"

namespace qrmd {

// The ledger, with what budgets and advice add to it on the CPU side.
struct Plan {
  struct Entry {
    Cgroup cgroup;
    std::optional<MilliCpu> cap;
    bool idle = false;

    bool operator==(const Entry&) const = default;
  };

  Entry& entry(const Cgroup& cgroup) {
    return entries.try_emplace(cgroup.name, Entry{cgroup}).first->second;
  }
  std::optional<MilliCpu> cap(const Cgroup& cgroup) const;
  bool idle(const Cgroup& cgroup) const;
  // The tightest cap on an ancestor.
  std::optional<MilliCpu> ceiling(const Cgroup& cgroup) const;

  SnapshotPtr snapshot;
  CgroupSettings settings;
  std::map<std::filesystem::path, Entry> entries;  // By name, so parents come first.
};
using PlanPtr = std::shared_ptr<const Plan>;

}  // namespace qrmd
