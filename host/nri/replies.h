#pragma once

#include <optional>

#include "host/nri/roster.h"
#include "state/throttles.h"

namespace qrmd::nri {

namespace wire {
class Creation;
class Resources;
class Update;
class Updates;
}  // namespace wire

// Tells a runtime what its containers should have now, and notes in the roster what it was told.
// Quotas are left to the cgroup writer: the pod's must go too, and a runtime would keep no record
// of the container's own.
class ReplyWriter {
 public:
  ReplyWriter(SnapshotPtr ledger, ThrottlesPtr throttles);

  // The newcomer's own values.
  void adjust(const PodUid& pod, Member& member, wire::Creation& reply);
  // A container's own values after a resize. They go out even if they have not changed, or the
  // runtime would put back what it had stored.
  void confirm(const PodUid& pod, Member& member, wire::Updates& reply);
  // An update for each running container whose CPUs or nodes are not what the runtime has stored.
  template <class Reply>
  void update_all(Roster& roster, Reply& reply);
  // Marks those containers, so that they are updated even if their values come back in between.
  void note_divergence(Roster& roster) const;

 private:
  // Formatting a set costs more than comparing it, and most containers have the same.
  template <class Set>
  class Lists {
   public:
    const std::string& of(const Set& set);

   private:
    std::vector<std::pair<Set, std::string>> known_;
  };

  std::optional<Pin> pin_for(const Pod* pod, const Member& member) const;
  bool differs(const Pin& wanted, const Member& member) const;
  template <class Visit>
  void for_each_outdated(Roster& roster, Visit visit) const;
  void write(const Pin& pin, Member& member, wire::Resources& resources);

  SnapshotPtr ledger_;
  ThrottlesPtr throttles_;
  Pin default_pin_;
  Lists<CpuSet> cpu_lists_;
  Lists<NodeSet> node_lists_;
};

}  // namespace qrmd::nri
