#pragma once

#include "host/config/config.h"

namespace qrmd {

// Adds `status` and `explain`.
void add_status_commands(CLI::App& program, int& exit_status);

}  // namespace qrmd
