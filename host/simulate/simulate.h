#pragma once

#include "host/config/config.h"

namespace qrmd {

// Adds `qrmd simulate`. When the command is given, parsing runs it and sets the exit status.
void add_simulate_command(CLI::App& program, int& exit_status);

}  // namespace qrmd
