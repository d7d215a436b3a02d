#include <fmt/ranges.h>
#include <malloc.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "host/commands.h"
#include "state/parsing.h"

namespace {

constexpr int misuse = 2;

std::string failure_message(const CLI::App* program, const CLI::Error& error) {
  const std::vector<std::string> unknown = program->remaining();
  if (unknown.empty() || unknown.front().starts_with('-') || !program->get_subcommands().empty()) {
    return CLI::FailureMessage::simple(program, error);
  }
  std::vector<std::string_view> names;
  for (const CLI::App* command : program->get_subcommands({})) names.push_back(command->get_name());
  return fmt::format("qrmd: unknown command {}; the nearest is {}\nThe commands are: {}\n",
                     qrmd::quote(unknown.front()), qrmd::nearest(unknown.front(), names),
                     fmt::join(names, ", "));
}

}  // namespace

int main(int argc, char** argv) try {
  // By default each thread gets a heap of its own, and each heap keeps its peak.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): no thread is running.
  spdlog::default_logger()->sinks() = {std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};

  CLI::App program{"qrmd decides which CPUs and which NUMA memory each container on a node gets.",
                   "qrmd"};
  program.set_version_flag("--version", "qrmd " QRMD_VERSION);
  program.require_subcommand(0, 1);
  program.failure_message(failure_message);
  program.footer("Start with `qrmd demo`. `qrmd COMMAND --help` lists a command's flags.");

  int exit_status = 0;
  qrmd::add_run_command(program, exit_status);
  qrmd::add_status_commands(program, exit_status);
  qrmd::add_doctor_command(program, exit_status);
  qrmd::add_demo_command(program, exit_status);
  qrmd::add_simulate_command(program, exit_status);
  qrmd::add_uninstall_command(program, exit_status);
  qrmd::add_completion_command(program);

  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : misuse;
  }
  if (!program.get_subcommands().empty()) return exit_status;
  std::fputs(program.help().c_str(), stderr);
  return misuse;
} catch (const std::exception& error) {
  std::fprintf(stderr, "qrmd: %s\n", error.what());
  return 1;
}
