#pragma once

#include "host/config/config.h"

namespace qrmd {

void add_doctor_command(CLI::App& program, int& exit_status);

}  // namespace qrmd
