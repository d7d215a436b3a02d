#include <condition_variable>

#include "metrics/cgroup_use.h"
#include "metrics/node_use.h"
#include "tests/bench/colocation/experiments.h"

namespace qrmd::colocation {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr auto best_effort = "kubepods/besteffort";
constexpr double capacity = Stage::cpu_count;
// The part of the CPUs' time that other processes and a hypervisor may take from a sound run.
constexpr double tolerated_disturbance = 0.025;
// The kernel tells each CPU's idle time in steps of 10 ms, so less than this may be nothing.
constexpr Seconds least_disturbance = capacity * 10ms;

// CPU time since some moment in the past.
struct Use {
  Seconds all{};  // That the two CPUs had.
  Seconds busy{};
  Seconds service{};
  Seconds best_effort{};
  Seconds daemon{};  // It is no disturbance, but a cost of its arm.

  void add(const Use& from, const Use& to) {
    for (const auto part :
         {&Use::all, &Use::busy, &Use::service, &Use::best_effort, &Use::daemon}) {
      this->*part += to.*part - from.*part;
    }
  }
  Seconds others() const { return std::max(busy - service - best_effort - daemon, Seconds{}); }
};

Use read_use(Stage& stage) {
  Use use{.all = capacity * std::chrono::steady_clock::now().time_since_epoch(),
          .service = cpu_time(stage.cgroups().at("kubepods/burstable")).value().used,
          .best_effort = cpu_time(stage.cgroups().at(best_effort)).value().used,
          .daemon = stage.daemon_time()};
  // Idle time is measured, where busy time is only sampled at each tick.
  use.busy = use.all;
  const auto ticks = cpu_ticks("/").value();
  for (const CpuId cpu : stage.cpus()) {
    use.busy -= Seconds{ticks.at(cpu).idle} / sysconf(_SC_CLK_TCK);
  }
  return use;
}

// Koordinator's BE suppression with its defaults, by the CFS quota policy: its cpuset policy never
// goes below two CPUs. It starts in the steady state for the load, so that short runs are fair.
void run_koordinator_loop(const std::stop_token& stop, Stage& stage, double in_use) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  for (double budget = capacity; !stop.stop_requested();) {
    budget = std::clamp(capacity * 0.65 - in_use, 0.02, budget + capacity * 0.1);
    stage.cgroups().set_cpu_limit(best_effort, MilliCpu{std::lround(budget * 1000)});
    const Use before = read_use(stage);
    std::condition_variable_any{}.wait_for(lock, stop, 1s, [] { return false; });
    Use second;
    second.add(before, read_use(stage));
    in_use = capacity * (second.service + second.others()) / second.all;
  }
}

std::string steps_of_a_request(Stage& stage) {
  const auto process =
      stage.run(stage.add_pod("calibration", Class::shared, {1000}), {"calibrate"});
  process->wait();
  auto steps = fmt::format("{:.0f}", numbers_from(*process).at(0));
  stage.clear();
  return steps;
}

struct Run {
  std::vector<double> latencies;  // Empty if the service was OOM-killed.
  Use use;

  bool disturbed() const {
    return use.others() > std::max(use.all * tolerated_disturbance, least_disturbance);
  }
};

Run run_once(Stage& stage, const Scenario& scenario, const Effort& effort, Arm arm, int seed) {
  static const std::string steps = steps_of_a_request(stage);
  const MilliCpu load{std::lround(capacity * 10 * scenario.load_percent)};
  const auto length =
      arm == Arm::alone || arm == Arm::qrmd ? effort.length : effort.baseline_length;
  if (arm == Arm::qrmd) stage.start_daemon();
  if (arm == Arm::cpu_idle) stage.cgroups().write(best_effort, "cpu.idle", 1);
  const auto service_pod = stage.add_pod("service", Class::shared, load);
  const auto batch_pod = stage.add_pod("batch", Class::reclaimed, {100});
  stage.await_daemon();

  std::jthread loop;
  if (arm == Arm::koordinator) {
    loop =
        std::jthread{run_koordinator_loop, std::ref(stage), capacity * scenario.load_percent / 100};
  }
  const auto batch = arm == Arm::alone ? nullptr : stage.run(batch_pod, {scenario.antagonist});
  const auto service =
      stage.run(service_pod, {"serve", std::to_string(scenario.threads), std::to_string(load.value),
                              steps, std::to_string(effort.warm_up.count()),
                              std::to_string(length.count()), std::to_string(seed)});
  std::this_thread::sleep_for(effort.warm_up);
  const Use before = read_use(stage);
  std::this_thread::sleep_for(length);
  Run run;
  run.use.add(before, read_use(stage));

  if (const int status = service->wait(); status == 0) {
    run.latencies = numbers_from(*service);
  } else if (status != 128 + SIGKILL) {
    throw std::runtime_error("the service failed: " + service->output());
  }
  loop = {};
  stage.clear();
  return run;
}

Outcome pool(const std::vector<Run>& runs) {
  Outcome outcome;
  std::vector<double> latencies;
  Use use;
  for (const Run& run : runs) {
    use.add({}, run.use);
    if (run.latencies.empty()) {
      ++outcome.oom_kills;
      continue;
    }
    outcome.worst_run_p99_us = std::max(outcome.worst_run_p99_us, quantile(run.latencies, 0.99));
    latencies.insert(latencies.end(), run.latencies.begin(), run.latencies.end());
  }
  if (latencies.empty()) throw std::runtime_error("the service was OOM-killed in every run");
  outcome.p99_us = quantile(latencies, 0.99);
  outcome.idle_cpu_used = use.best_effort / (use.all - use.service);
  outcome.other_cpu_used = (use.others() + use.daemon) / use.all;
  return outcome;
}

}  // namespace

Outcomes compare_arms(Stage& stage, const Scenario& scenario, Effort& effort) {
  std::map<Arm, std::vector<Run>> by_arm;
  auto order = arms;
  int repeats = 0;
  int kept_disturbed = 0;
  // In each round all arms get the same arrivals, and each round has another arm go first.
  for (int round = 0; round < effort.runs; ++round) {
    for (const Arm arm : order) {
      Run run = run_once(stage, scenario, effort, arm, round);
      // Whether a run is made again never depends on its latencies, and never hides a kill.
      for (; run.disturbed() && !run.latencies.empty() && effort.spare > 0s; ++repeats) {
        const auto start = std::chrono::steady_clock::now();
        run = run_once(stage, scenario, effort, arm, round);
        effort.spare -= ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
      }
      if (run.disturbed()) ++kept_disturbed;
      by_arm[arm].push_back(std::move(run));
    }
    std::ranges::rotate(order, order.begin() + 1);
  }
  if (repeats + kept_disturbed > 0) {
    fmt::print("{}: of the runs that other processes disturbed, {} were made again and {} count\n",
               scenario.name(), repeats, kept_disturbed);
  }
  Outcomes outcomes;
  for (const auto& [arm, runs] : by_arm) outcomes[arm] = pool(runs);
  return outcomes;
}

}  // namespace qrmd::colocation
