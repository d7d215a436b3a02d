#pragma once

#include "reactors/cgroups/planning.h"

namespace qrmd {

// Keeps the plan's entries for the cgroups that belong to no pod of the ledger, and gives back what
// is no longer planned. For one thread.
class GroupCaps {
 public:
  explicit GroupCaps(CgroupFiles& files) : files_(files) {}

  // Takes over what an earlier run has left in the cgroup.
  void inherit(const Cgroup& cgroup);

  // The pods are settled between these two.
  void raise(const Plan& plan, const PodTrees& trees);
  void finish(const Plan& plan);

 private:
  CgroupFiles& files_;
  std::map<std::filesystem::path, Cgroup> groups_;  // Parents first.
};

}  // namespace qrmd
