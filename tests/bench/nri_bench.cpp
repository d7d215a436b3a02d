#include <benchmark/benchmark.h>

#include "host/demo/local_daemon.h"
#include "tests/bench/timing.h"
#include "tests/support/nri_runtime.h"

// The real daemon as a runtime's plugin, with 250 pods on 384 CPUs. Each figure is the median time
// from a call's first byte to its answer's last, in microseconds.

namespace qrmd {
namespace {

void nri_calls(benchmark::State& state) {
  LocalDaemon daemon{"./qrmd"};
  const auto socket = daemon.folder() / "nri.sock";
  NriRuntime runtime{socket};
  daemon
      .start({"--mode", "nri", "--nri-socket", socket, "--topology", large_machine,
              "--reserved-cpus", "0,1"})
      .value();
  // Every pod is shared, so a Guaranteed newcomer costs as many updates as it can.
  for (int slot = 0; slot < 250; ++slot)
    runtime.create(NriPod{fmt::format("pod-{}", slot), "burstable"}, 0.25).value();

  Timing shared;
  Timing guaranteed;
  for (int round = 0; state.KeepRunning(); ++round) {
    const NriPod web{fmt::format("web-{}", round), "burstable"};
    runtime.create(web, 0.25).value();
    shared.note(runtime.round_trip);
    runtime.take_update_count();
    const NriPod db{fmt::format("db-{}", round)};
    runtime.create(db, 4).value();
    guaranteed.note(runtime.round_trip);
    if (runtime.take_update_count() != 251) state.SkipWithError("the shared pool did not shrink");
    runtime.end(db);
    runtime.end(web);
  }
  state.counters = {{"create_shared_us", shared.median()},
                    {"create_guaranteed_us", guaranteed.median()}};
}
BENCHMARK(nri_calls)->Iterations(300)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace qrmd
