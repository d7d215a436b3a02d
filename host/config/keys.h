#pragma once

#include <vector>

#include "host/config/config.h"
#include "state/parsing.h"

// The one table of configuration keys, which serves the file, the flags and the manual.

namespace qrmd {

// Moves a value between text and its place in a Config.
struct ConfigField {
  std::function<Parsed<void>(Config&, std::string_view)> set;
  std::function<std::string(const Config&)> show;
  bool takes_list = false;  // A YAML list or map comes to `set` as "a,b" or "a=1,b=2".
};

struct ConfigKey {
  std::string_view name;
  std::string_view flag;  // With a word for its value, such as "--state-dir DIR". May be empty.
  ConfigField field;
  std::string_view help;

  std::string_view flag_name() const { return flag.substr(0, flag.find(' ')); }
};

// Those of FlagSet::daemon are all the keys.
std::vector<ConfigKey> config_keys(FlagSet set = FlagSet::daemon);

}  // namespace qrmd
