#pragma once

#include <optional>

#include "state/pressure.h"
#include "state/throttles.h"

namespace qrmd {

// Where any of the pod's containers may run, throttles aside.
CpuSet granted_cpus(const Snapshot& snapshot, const Pod& pod);

// Decides how far each reclaimed pod is held back. It is pure: the caller tells it the time.
//
// An offender first leaves the very CPU that its victim wanted, and then all of that L3. Where that
// would leave it no CPU, or was not enough, its CPU time is halved. Each calm spell undoes one such
// step, and harm that comes back soon after doubles the spell, so a lasting conflict is retried
// ever more rarely.
class SuppressionController {
 public:
  // No pod is held below this, so that it can still let go of locks, and exit.
  static constexpr MilliCpu least_cpu{50};
  // Short, so that what is left comes in small pieces.
  static constexpr std::chrono::milliseconds period{20};
  static constexpr int longest_spell = 512;  // In calm spells.

  explicit SuppressionController(std::chrono::milliseconds calm_spell) : calm_spell_(calm_spell) {}

  // Whether it holds any pod tighter for it.
  bool press(const Snapshot& snapshot, const Pressure& pressure, Moment now);
  // Gives back what is due, and forgets the pods that have left.
  void relax(const Snapshot& snapshot, Moment now);
  // When `relax` next has something to do.
  std::optional<Moment> next_step() const;

  Throttles throttles(const Snapshot& snapshot) const;
  Suppressions suppressions(const Snapshot& snapshot) const;

 private:
  struct Hold {
    std::uint64_t serial = 0;
    std::vector<CpuSet> places;  // That it must keep off, in the order in which they were taken.
    int halvings = 0;
    NodeSet nodes;
    int spells = 1;  // Of calm, before the next step back.
    Moment since;
    Moment tightened;
    Moment calm_since;  // The last harm, or step back.
    bool easing = false;
    bool persists = false;

    bool held() const { return halvings > 0 || !places.empty(); }
    CpuSet keep_off() const;
    std::optional<CpuSet> next_place(const CpuSet& cpus, const Pressure& pressure) const;
    void give_back_a_place();
    MilliCpu allowance(const CpuSet& cpus) const;
  };

  bool tighten(Hold& hold, const CpuSet& cpus, const Pressure& pressure, Moment now) const;
  Moment due(const Hold& hold) const;
  // Calls it for each pod that is held back, with the CPUs that the ledger gives it.
  void for_each_held(const Snapshot& snapshot, auto visit) const;

  std::chrono::milliseconds calm_spell_;
  std::map<PodUid, Hold> holds_;
  Moment quotas_spared_until_;
};

}  // namespace qrmd
