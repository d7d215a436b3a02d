#pragma once

#include "tests/bench/colocation/results.h"
#include "tests/bench/colocation/stage.h"

namespace qrmd::colocation {

struct Scenario {
  std::string antagonist;  // A role of colocation_workload.
  int load_percent = 0;
  int threads = 0;

  std::string name() const { return fmt::format("{}-{}", antagonist, load_percent); }
};

struct Effort {
  int runs = 0;  // Of each arm, in turn.
  std::chrono::milliseconds warm_up{};
  std::chrono::milliseconds length{};
  std::chrono::milliseconds baseline_length{};  // In place of `length`, except alone and with qrmd.
  std::chrono::milliseconds spare{};            // What is left for making disturbed runs again.
};

Outcomes compare_arms(Stage& stage, const Scenario& scenario, Effort& effort);

// The 99th percentile of the milliseconds from an offender's first instruction to its throttle.
double measure_reaction(Stage& stage, int trials);

// The nanoseconds that the probes add to a context switch into a protected pod.
double measure_probes(Stage& stage, int rounds);

}  // namespace qrmd::colocation
