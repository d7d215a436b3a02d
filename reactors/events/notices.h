#pragma once

#include <set>
#include <string>
#include <vector>

#include "state/refusal.h"
#include "state/snapshot.h"

// What a pod's owner is told, as Kubernetes Events. No notice names another pod.

namespace qrmd {

struct Notice {
  PodUid uid;
  std::string name_space;
  std::string name;
  bool warning = false;
  std::string_view reason;  // A literal.
  std::string message;
};

Notice refusal_notice(const PodIntent& pod, const Refusal& refusal);
Notice dropped_notice(const PodIntent& pod, std::string_view why);
Notice ignored_edit_notice(const PodIntent& pod, const Refusal& refusal);
Notice shared_notice(const PodIntent& pod, std::string_view container, std::string_view why);

// One for each container that has begun to wait in the shared pool.
std::vector<Notice> waiting_notices(const Snapshot& before, const Snapshot& after,
                                    const std::set<PodUid>& touched);

// How the pod's own grants have moved, in words. Empty where none has.
std::string own_moves(const Pod& was, const Pod& is);

// A move is a change to a pod's own CPUs or nodes, or to the nodes that a floating pod's memory
// may use. A pool that grows or shrinks is not one.
std::vector<Notice> move_notices(const Snapshot& before, const Snapshot& after,
                                 const std::set<PodUid>& touched);

}  // namespace qrmd
