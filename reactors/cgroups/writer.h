#pragma once

#include <expected>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "metrics/pod_cgroups.h"
#include "metrics/readiness.h"
#include "reactors/cgroups/settings.h"
#include "state/dispatcher.h"
#include "state/knobs.h"
#include "state/throttles.h"

namespace prometheus {
class Registry;
}

namespace qrmd {

// Where a pod of the ledger runs. A cgroup's id is its folder's inode number, and is the one that
// eBPF sees. These are ids in the hierarchy of the CPU controller: on v1, of a task's task group.
struct PodCgroup {
  Cgroup cgroup;
  std::uint64_t id = 0;
  std::vector<std::uint64_t> container_ids;  // Of the cgroups right below it.
  std::uint64_t unified_id = 0;              // In the v2 hierarchy, if the pod is in one.

  bool operator==(const PodCgroup& other) const {
    return id == other.id && container_ids == other.container_ids && unified_id == other.unified_id;
  }
};
using PodCgroupMap = std::map<PodUid, PodCgroup>;

// Makes the cgroups of the ledger's pods what the ledger, the throttles and the advisors say, and
// keeps them so. One thread follows the ledger and writes the CPU side; another does what may take
// seconds, which is all that concerns memory. Ending it lifts every throttle, budget and knob, and
// keeps every pin. Thread-safe.
class CgroupWriter {
 public:
  struct Options {
    std::filesystem::path root;
    CgroupSettings settings;
    bool dry_run = false;  // Finds the cgroups and counts what it would write, but writes nothing.
    // The runtime's id of each of a pod's containers, by name. Called on the writer's thread.
    std::function<StringMap(const PodIntent&)> container_ids;
  };

  // All but the options must outlive it.
  static std::expected<std::unique_ptr<CgroupWriter>, std::string> start(
      Options options, Dispatcher& dispatcher, ThrottleOverlay& overlay,
      prometheus::Registry& registry, Readiness& readiness);

  virtual ~CgroupWriter() = default;

  // Returns at once. What the new settings no longer call for is given back, except pins.
  virtual void reconfigure(const CgroupSettings& settings) = 0;

  // Replaces the overlay, and writes what changed on the caller's thread, so that no wake-up lies
  // between the decision and the kernel: every quota first, then the cpusets. It can wait only for
  // a look at the CPU files of one of those very pods.
  virtual void set_throttles(Throttles throttles) = 0;

  // These ask the kernel to take memory back from reclaimed pods, and return at once. A request
  // replaces one for the same pod or node that still waits. v1 knows no amounts: it drops all it
  // can.
  virtual void reclaim(const PodUid& pod, Bytes amount) = 0;
  virtual void reclaim(NumaId node, Bytes amount) = 0;

  // The pods whose cgroups have been found.
  virtual std::shared_ptr<const PodCgroupMap> pod_cgroups() const = 0;
  // The listener is called on the writer's thread when that map has changed, and may only note it.
  // It replaces the one before, which is never called after this returns.
  virtual void on_pod_cgroups(std::function<void()> listener) = 0;

  // Takes the knobs that it can apply, and returns the others. Caps and limits stand until they are
  // set again or withdrawn; the rest are done once.
  virtual std::vector<RejectedKnob> advise(const std::vector<KnobSetting>& knobs) = 0;
  virtual void withdraw_advice(Resource resource) = 0;
};

}  // namespace qrmd
