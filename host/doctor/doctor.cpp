#include <spdlog/spdlog.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <nlohmann/json.hpp>

#include "host/commands.h"
#include "host/daemon/daemon_config.h"
#include "host/doctor/findings.h"
#include "host/migration/migration.h"
#include "host/output.h"
#include "host/status/terminal.h"
#include "metrics/gauge_series.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

using doctor::Finding;
using doctor::Findings;
using doctor::Verdict;
using status::Tone;

struct Arguments {
  ConfigSources config;
  std::string output;
};

std::expected<Findings, std::string> examine(const ConfigSources& sources) {
  const auto config = load_daemon_config(sources);
  const auto machine = config ? build_machine(*config) : failure(config);
  if (!machine) return failure(machine);
  const Topology& topology = (*machine)->topology;
  Findings findings{{"configuration", Verdict::ok,
                     fmt::format("mode {}, for {} in {}", config->mode,
                                 status::counted(topology.cpus().size(), "CPU"),
                                 status::counted(topology.nodes().size(), "NUMA node"))}};
  for (const Findings& more :
       {doctor::examine_kernel(*config, **machine), doctor::examine_node(*config, **machine),
        doctor::examine_cluster(*config)}) {
    findings.insert(findings.end(), more.begin(), more.end());
  }
  if (const auto pods = rehearse_migration(*config, *machine); !pods) {
    findings.push_back(
        {"migration", Verdict::failed, pods.error(), "mend that, or drop --migrate-from"});
  } else if (*pods) {
    findings.push_back(
        {"migration", Verdict::ok, status::counted(**pods, "pod") + " can be taken over"});
  }
  return findings;
}

std::size_t count_of(const Findings& findings, Verdict verdict) {
  return static_cast<std::size_t>(std::ranges::count(findings, verdict, &Finding::verdict));
}

std::string to_text(const Findings& findings) {
  constexpr std::array tones{Tone::green, Tone::faint, Tone::yellow, Tone::red};
  const auto style = status::Style::of_standard_output();
  std::vector<status::Row> rows;
  for (const auto& [check, verdict, seen, remedy] : findings) {
    rows.push_back({style(tones.at(std::to_underlying(verdict)), to_string(verdict)), check,
                    label_text(seen)});
    if (!remedy.empty()) rows.push_back({"", "", "To mend: " + remedy});
  }
  return fmt::format("{}\n{}, {}.\n", status::table(rows, {7, 16}),
                     status::counted(count_of(findings, Verdict::failed), "failure"),
                     status::counted(count_of(findings, Verdict::warning), "warning"));
}

std::string to_json(const Findings& findings) {
  nlohmann::json json{{"ok", count_of(findings, Verdict::failed) == 0}};
  for (const auto& [check, verdict, seen, remedy] : findings) {
    json["checks"].push_back({{"check", check},
                              {"verdict", to_string(verdict)},
                              {"seen", label_text(seen)},
                              {"remedy", remedy}});
  }
  return json.dump(2) + "\n";
}

int diagnose(const Arguments& arguments) {
  spdlog::set_level(spdlog::level::off);  // The findings say it better.
  const auto examined = examine(arguments.config);
  const Findings findings = examined
                                ? *examined
                                : Findings{{"configuration", Verdict::failed, examined.error(),
                                            "correct that key or flag; nothing else was checked"}};
  const int printed =
      print_result(arguments.output == "json" ? to_json(findings) : to_text(findings));
  if (!examined) return 2;
  return count_of(findings, Verdict::failed) > 0 ? 1 : printed;
}

}  // namespace

void add_doctor_command(CLI::App& program, int& exit_status) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *program.add_subcommand("doctor", "Check that `run` would work here, and say how to mend it");
  add_config_flags(command, FlagSet::daemon, arguments->config);
  add_output_flag(command, arguments->output);
  command.footer(
      "Give it the flags of `run`, as the same user. It changes nothing. The exit status is\n"
      "1 if a check fails, and 2 if the configuration cannot be read.\n\n"
      "Examples:\n"
      "  sudo qrmd doctor --config /etc/qrmd/qrmd.yaml\n"
      "  sudo qrmd doctor --mode nri --kubeconfig /etc/qrmd/kubeconfig -o json");
  command.callback([arguments, &exit_status] { exit_status = diagnose(*arguments); });
}

}  // namespace qrmd
