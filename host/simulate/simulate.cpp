#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "host/commands.h"
#include "host/config/config.h"
#include "host/output.h"
#include "host/policies.h"
#include "host/simulate/plan.h"

namespace qrmd {
namespace {

struct Arguments {
  ConfigSources config;
  std::string output;
  std::vector<std::string> files;
};

std::expected<SeatingPlan, std::string> make_plan(const Arguments& arguments) {
  const auto config = load_config(arguments.config);
  if (!config) return failure(config);
  const auto machine = build_machine(*config);
  if (!machine) return failure(machine);
  const auto manifests = read_manifests(arguments.files);
  if (!manifests) return failure(manifests);
  for (const auto& note : manifests->notes) fmt::print(stderr, "qrmd: {}\n", note);

  SeatingPlan plan{*machine, hosted_policies()};
  for (const auto& pod : manifests->pods) plan.play(pod);
  return plan;
}

int simulate(const Arguments& arguments) {
  const auto plan = make_plan(arguments);
  if (!plan) return print_error(plan.error(), 2);
  return print_result(arguments.output == "json" ? to_json(*plan) : to_text(*plan));
}

}  // namespace

void add_simulate_command(CLI::App& program, int& exit_status) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *program.add_subcommand("simulate", "Plan a node from manifests, without a cluster");
  add_config_flags(command, FlagSet::machine, arguments->config);
  add_output_flag(command, arguments->output);
  command.add_option("FILE", arguments->files, "Manifests in YAML or JSON; - is standard input")
      ->required();
  command.footer(
      "Examples:\n"
      "  qrmd simulate --reserved-cpus 0-1 pods.yaml\n"
      "  kubectl get pods -o yaml | qrmd simulate --topology node.xml -o json -");
  command.callback([arguments, &exit_status] { exit_status = simulate(*arguments); });
}

}  // namespace qrmd
