#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "state/text.h"

namespace qrmd::colocation {

// What protects the service.
enum class Arm : std::uint8_t { alone, default_weight, cpu_idle, koordinator, qrmd };
constexpr auto names_of(Arm /*unused*/) {
  return std::to_array<std::string_view>(
      {"alone", "default-weight", "cpu.idle", "koordinator", "qrmd"});
}
inline constexpr std::array arms{Arm::alone, Arm::default_weight, Arm::cpu_idle, Arm::koordinator,
                                 Arm::qrmd};

// Of all the runs of one arm in one scenario.
struct Outcome {
  double p99_us = 0;  // Pooled.
  double worst_run_p99_us = 0;
  double idle_cpu_used = 0;   // Best-effort work's part of the CPU time that the service left.
  double other_cpu_used = 0;  // The part of the two CPUs' time that went to neither.
  int oom_kills = 0;          // Of the service.
};
using Outcomes = std::map<Arm, Outcome>;

struct Results {
  std::map<std::string, Outcomes> scenarios;
  std::map<std::string, double> figures;  // Of the parts "reaction" and "probes".
};

// One line for each scenario's arm and each figure. A missing file holds no results.
Results load_results(const std::string& file);
void save_results(const Results& results, const std::string& file);

void print_scenario(const std::string& name, const Outcomes& outcomes);
// Says of each target whether it is met, and ends with one line of JSON: the worst cases.
void print_verdict(const Results& results);
std::string draw_plot(const Results& results);

constexpr double p99_target = 1.2;

inline double times_alone(const Outcomes& outcomes, Arm arm) {
  return outcomes.at(arm).p99_us / outcomes.at(Arm::alone).p99_us;
}

// By nearest rank.
inline double quantile(std::vector<double> values, double part) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(std::ceil(part * static_cast<double>(values.size()))) -
                   1);
}

}  // namespace qrmd::colocation
