#pragma once

#include "host/config/config.h"

namespace qrmd {

// Adds --daemon-set. Parsing fills `daemon_set`, which must outlive the command.
void add_daemon_set_flag(CLI::App& command, std::string& daemon_set);

// Whether a daemon that has stopped did so because its DaemonSet is being deleted. In any doubt it
// was not, since the next pod may be on its way.
bool is_being_uninstalled(const Config& config, const std::string& daemon_set);

// Undoes what qrmd has done to the node and its pods. Fails while a daemon runs, and may be
// repeated.
std::expected<void, std::string> uninstall(const Config& config);

}  // namespace qrmd
