#pragma once

#include <string>
#include <string_view>

#include "host/commands.h"

// What the commands that print a report have in common.

namespace qrmd {

// Adds -o. Parsing sets `form` to "text" or "json".
void add_output_flag(CLI::App& command, std::string& form);

// These return the exit status.
int print_result(std::string_view text);
int print_error(std::string_view why, int status = 1);

}  // namespace qrmd
