#pragma once

#include "host/config.h"

namespace qrmd {

// Adds `qrmd run`. When the command is given, parsing runs it and sets the exit status.
void add_run_command(CLI::App& program, int& exit_status);

}  // namespace qrmd
