#include <CLI/CLI.hpp>

#include "tests/bench/colocation/experiments.h"

namespace qrmd::colocation {
namespace {

using namespace std::chrono_literals;

struct Options {
  bool quick = false;
  std::vector<std::string> parts;
  std::string results;
  std::string plot;
};

std::vector<Scenario> scenarios() {
  std::vector<Scenario> all;
  for (const auto* antagonist : {"spin", "storm", "thrash", "grow"}) {
    all.push_back({antagonist, 30, 8});
    all.push_back({antagonist, 60, 2});
  }
  return all;
}

void run(const Options& options) {
  if (const auto obstacle = KubeletCgroups::obstacle(); !obstacle.empty()) {
    throw std::runtime_error(obstacle + "; run it as root");
  }
  Stage stage;
  Results results = load_results(options.results);
  const auto wanted = [&](const std::string& part) {
    if (!options.parts.empty()) return std::ranges::count(options.parts, part) > 0;
    return !results.scenarios.contains(part) && !results.figures.contains(part);
  };
  const auto keep = [&] {
    if (!options.results.empty()) save_results(results, options.results);
  };

  // A p99 of less than a second hangs on a single stall, so a quick measurement spends its time on
  // the two arms that its last line compares.
  Effort effort =
      options.quick ? Effort{1, 150ms, 900ms, 200ms, 5s} : Effort{5, 200ms, 1s, 1s, 2min};
  for (const Scenario& scenario : scenarios()) {
    if (!wanted(scenario.name())) continue;
    results.scenarios[scenario.name()] = compare_arms(stage, scenario, effort);
    print_scenario(scenario.name(), results.scenarios[scenario.name()]);
    keep();
  }
  if (wanted("reaction"))
    results.figures["reaction"] = measure_reaction(stage, options.quick ? 30 : 300);
  keep();
  if (wanted("probes")) results.figures["probes"] = measure_probes(stage, options.quick ? 7 : 41);
  keep();

  if (!options.plot.empty() && !(std::ofstream{options.plot} << draw_plot(results) << std::flush)) {
    throw std::runtime_error("cannot write " + quote(options.plot));
  }
  print_verdict(results);
}

}  // namespace
}  // namespace qrmd::colocation

int main(int count, char** words) try {
  using namespace qrmd::colocation;
  std::vector<std::string> parts{"reaction", "probes"};
  for (const Scenario& scenario : scenarios()) parts.push_back(scenario.name());

  Options options;
  CLI::App program{
      "Measures a service beside best-effort work, with qrmd and with its peers' ways"};
  program.add_flag("--quick", options.quick, "Make fewer and shorter runs");
  program.add_option("parts", options.parts, "Run only these")->check(CLI::IsMember(parts));
  program.add_option("--results", options.results,
                     "Keep results in this file; with no part named, run only what it lacks");
  program.add_option("--plot", options.plot, "Draw the results in this SVG file");
  CLI11_PARSE(program, count, words);
  run(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "colocation: " << error.what() << '\n';
  return 1;
}
