#pragma once

#include "host/config/config.h"

namespace qrmd {

// Adds `qrmd completion`, which prints a shell's script for all of the program's commands.
void add_completion_command(CLI::App& program);

}  // namespace qrmd
