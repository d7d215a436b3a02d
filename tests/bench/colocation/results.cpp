#include "tests/bench/colocation/results.h"

#include <fstream>
#include <sstream>

namespace qrmd::colocation {
namespace {

std::string_view met(bool is_met) { return is_met ? "met" : "MISSED"; }

}  // namespace

Results load_results(const std::string& file) {
  Results results;
  std::ifstream in{file};
  for (std::string line; std::getline(in, line);) {
    std::istringstream words{line};
    std::string name;
    std::string second;
    if (!(words >> name >> second)) continue;
    if (const auto arm = from_name<Arm>(second)) {
      Outcome& outcome = results.scenarios[name][*arm];
      words >> outcome.p99_us >> outcome.worst_run_p99_us >> outcome.idle_cpu_used >>
          outcome.other_cpu_used >> outcome.oom_kills;
    } else {
      words = std::istringstream{second};
      words >> results.figures[name];
    }
    if (!words) throw std::runtime_error(fmt::format("{} is not a result", quote(line)));
  }
  return results;
}

void save_results(const Results& results, const std::string& file) {
  std::ofstream out{file};
  for (const auto& [name, outcomes] : results.scenarios) {
    for (const auto& [arm, outcome] : outcomes) {
      out << fmt::format("{} {} {} {} {:.4f} {:.4f} {}\n", name, arm, outcome.p99_us,
                         outcome.worst_run_p99_us, outcome.idle_cpu_used, outcome.other_cpu_used,
                         outcome.oom_kills);
    }
  }
  for (const auto& [name, figure] : results.figures) out << fmt::format("{} {}\n", name, figure);
  if (!out.flush()) throw std::runtime_error("cannot write " + quote(file));
}

void print_scenario(const std::string& name, const Outcomes& outcomes) {
  fmt::print("{:<16}{:>9}{:>9}{:>11}{:>10}{:>11}{:>11}\n", name, "p99 µs", "× alone", "worst run",
             "idle CPU", "other CPU", "OOM kills");
  for (const auto& [arm, outcome] : outcomes) {
    fmt::print("  {:<14}{:>9.0f}{:>9.2f}{:>11.0f}{:>9.0f}%{:>10.1f}%{:>11}\n", arm, outcome.p99_us,
               times_alone(outcomes, arm), outcome.worst_run_p99_us, 100 * outcome.idle_cpu_used,
               100 * outcome.other_cpu_used, outcome.oom_kills);
  }
  std::ignore = std::fflush(stdout);
}

void print_verdict(const Results& results) {
  std::vector<std::string> worst;
  if (!results.scenarios.empty()) {
    double p99 = 0;
    double idle_used = 1;
    int oom_kills = 0;
    std::size_t wins = 0;
    for (const auto& [name, outcomes] : results.scenarios) {
      const Outcome& ours = outcomes.at(Arm::qrmd);
      p99 = std::max(p99, times_alone(outcomes, Arm::qrmd));
      idle_used = std::min(idle_used, ours.idle_cpu_used);
      oom_kills += ours.oom_kills;
      const auto beaten = [&](const auto& other) {
        return other.first == Arm::alone || other.first == Arm::qrmd ||
               ours.p99_us < other.second.p99_us;
      };
      if (std::ranges::all_of(outcomes, beaten)) ++wins;
    }
    fmt::print("p99 at most {} times alone: {}\n", p99_target, met(p99 <= p99_target));
    fmt::print("p99 below every baseline's: {} (it is in {} of {} scenarios)\n",
               met(wins == results.scenarios.size()), wins, results.scenarios.size());
    fmt::print("at least 80% of the idle CPU used: {}\n", met(idle_used >= 0.8));
    fmt::print("no protected process OOM-killed: {}\n", met(oom_kills == 0));
    worst.push_back(fmt::format(R"("p99VsAlone":{:.2f},"idleCpuUsed":{:.2f})", p99, idle_used));
  }
  if (const auto reaction = results.figures.find("reaction"); reaction != results.figures.end()) {
    fmt::print("at most 10 ms from onset to throttle: {}\n", met(reaction->second <= 10));
    worst.push_back(fmt::format(R"("reactionMs":{:.1f})", reaction->second));
  }
  if (const auto probes = results.figures.find("probes"); probes != results.figures.end()) {
    fmt::print("at most 100 ns a context switch: {}\n", met(probes->second <= 100));
    worst.push_back(fmt::format(R"("probeNs":{:.0f})", probes->second));
  }
  fmt::print("{{{}}}\n", fmt::join(worst, ","));
}

}  // namespace qrmd::colocation
