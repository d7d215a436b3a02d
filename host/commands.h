#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name.
class App;
}

// The program's commands. When one is given, parsing runs it and sets the exit status.

namespace qrmd {

void add_run_command(CLI::App& program, int& exit_status);
void add_status_commands(CLI::App& program, int& exit_status);  // `status` and `explain`.
void add_doctor_command(CLI::App& program, int& exit_status);
void add_demo_command(CLI::App& program, int& exit_status);
void add_simulate_command(CLI::App& program, int& exit_status);
void add_uninstall_command(CLI::App& program, int& exit_status);
void add_completion_command(CLI::App& program);

}  // namespace qrmd
