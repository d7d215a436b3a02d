#pragma once

#include "host/config/config.h"

namespace qrmd {

// As `load_config`, with the checks that only a daemon needs.
std::expected<Config, std::string> load_daemon_config(const ConfigSources& sources);

// Adds `qrmd run`. When the command is given, parsing runs it and sets the exit status.
void add_run_command(CLI::App& program, int& exit_status);

}  // namespace qrmd
