#pragma once

#include "host/config/config.h"

namespace qrmd {

// As `load_config`, with the checks that only a daemon needs.
std::expected<Config, std::string> load_daemon_config(const ConfigSources& sources);

}  // namespace qrmd
