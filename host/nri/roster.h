#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "host/nri/container_ids.h"
#include "host/nri/requests.h"
#include "state/throttles.h"

namespace qrmd {
struct WatchedPod;
}

namespace qrmd::nri {

// The latest container of its name in a pod.
struct Member : Instance {
  bool stopped = false;
  bool improvised = false;  // It was sent to the shared pool without a grant.
  bool diverged = false;    // Its cgroup may have been written since the runtime stored its pin.
};

struct RuntimePod {
  Sandbox sandbox;
  std::map<std::string, Member, std::less<>> members;
  std::weak_ptr<const WatchedPod> spec;  // The one that the ledger last heard of.
};

// What the runtime runs, as far as it has told. For one thread.
class Roster {
 public:
  explicit Roster(ContainerIds& ids) : ids_(ids) {}

  std::map<PodUid, RuntimePod>& pods() { return pods_; }
  RuntimePod* find(const PodUid& uid);
  // Null for an id that is unknown, or whose container has been replaced.
  Member* find(const PodUid& uid, std::string_view name, std::string_view id);

  // These replace the pod's sandbox, and its container of that name.
  RuntimePod& enter(Sandbox sandbox);
  Member& enter(RuntimePod& pod, Member member);
  void erase(const PodUid& uid);
  void clear();

  // Shows `settle` each pod that may not have what these give it, and asks whether it now has.
  void settle_doubts(SnapshotPtr ledger, ThrottlesPtr throttles,
                     const std::function<bool(const PodUid&, RuntimePod&)>& settle);

 private:
  void doubt(const PodUid& uid);
  void note_news(const Snapshot& ledger, const Throttles& throttles);

  ContainerIds& ids_;
  std::map<PodUid, RuntimePod> pods_;

  // Each pod but those in doubt has what these gave it.
  SnapshotPtr ledger_;
  ThrottlesPtr throttles_;
  std::set<PodUid> in_doubt_;
  bool all_in_doubt_ = true;
};

// The parts of a Synchronize, in which a container may come before its pod.
class Census {
 public:
  // These two say whether it is still within its limit.
  bool add(Sandbox sandbox);
  bool add(std::string sandbox_id, Instance instance, bool started);
  // Puts the pods that are alive in place of the roster's.
  void replace(Roster& roster) &&;

  static constexpr std::size_t most_entries = 100'000;

 private:
  struct Listed {
    std::string sandbox_id;
    Instance instance;
    bool started = false;
  };

  bool within_limit() const { return sandboxes_.size() + containers_.size() <= most_entries; }

  std::map<std::string, Sandbox> sandboxes_;
  std::deque<Listed> containers_;
};

}  // namespace qrmd::nri
