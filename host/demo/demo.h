#pragma once

#include "host/config/config.h"

namespace qrmd {

// Adds `qrmd demo`. When the command is given, parsing runs it and sets the exit status.
void add_demo_command(CLI::App& program, int& exit_status);

}  // namespace qrmd
