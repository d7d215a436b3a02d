#include "tests/bench/colocation/experiments.h"

namespace qrmd::colocation {

// The probes are attached only while there is a reclaimed pod, so an empty one switches them on.
// The difference holds all that they cost, the tracepoint included.
double measure_probes(Stage& stage, int rounds) {
  stage.start_daemon();
  const auto pod = stage.add_pod("ping-pong", Class::shared, {1000});
  const auto time_a_switch = [&] {
    stage.await_daemon();
    const auto process = stage.run(pod, {"ping-pong"});
    process->wait();
    return quantile(numbers_from(*process), 0.5) / 1000;
  };
  std::vector<double> bare;
  std::vector<double> added;
  for (int round = 0; round < rounds; ++round) {
    bare.push_back(time_a_switch());
    const auto idle_pod = stage.add_pod("idle", Class::reclaimed, {100});
    added.push_back(time_a_switch() - bare.back());
    stage.remove_pod(idle_pod);
  }
  stage.clear();

  fmt::print("probes: {:.0f} ns added to a switch of {:.0f} ns; quartiles {:.0f} and {:.0f} ns\n",
             quantile(added, 0.5), quantile(bare, 0.5), quantile(added, 0.25),
             quantile(added, 0.75));
  return quantile(added, 0.5);
}

}  // namespace qrmd::colocation
