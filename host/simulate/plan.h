#pragma once

#include "host/manifests/manifests.h"
#include "plugins/policy.h"

namespace qrmd {

enum class Action : std::uint8_t { admit, resize, remove };
constexpr auto names_of(Action /*unused*/) {
  return std::to_array<std::string_view>({"admit", "resize", "remove"});
}

struct Step {
  std::string name_space;
  std::string pod;
  Action action = Action::admit;
  std::optional<Refusal> refusal;
};

// Where a container runs, or ran.
struct Seat {
  std::string container;
  CpuSet cpus;
  NodeSet mems;
};

// A node that exists only in memory, and what has happened on it.
class SeatingPlan {
 public:
  SeatingPlan(std::shared_ptr<const Machine> machine, Policies policies)
      : policies_(std::move(policies)), snapshot_(std::move(machine)) {}

  // Admits, resizes or removes the pod, and notes the step.
  void play(const ManifestPod& pod);

  const Snapshot& snapshot() const { return snapshot_; }
  const std::vector<Step>& steps() const { return steps_; }
  std::vector<Seat> running(const Pod& pod) const { return seats(pod, false); }
  const std::vector<Seat>& finished(const Pod& pod) const { return finished_.at(pod.intent.uid); }

 private:
  Result<> admit(const ManifestPod& pod, Action action);
  Result<> carry_out(const Request& request);
  std::vector<Seat> seats(const Pod& pod, bool of_init_containers) const;

  Policies policies_;
  Snapshot snapshot_;
  std::vector<Step> steps_;
  std::map<PodUid, std::vector<Seat>> finished_;
};

std::string to_text(const SeatingPlan& plan);
std::string to_json(const SeatingPlan& plan);

}  // namespace qrmd
