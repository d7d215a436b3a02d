#include "host/config/config.h"

#include "tests/fuzz/fuzz.h"

void qrmd::fuzz(std::string_view input) {
  const auto config = load_config({.file = as_file(input)});
  if (!config) return;
  const auto machine = Machine::make(busy_node().snapshot.topology(), config->settings);
  require(!machine || !(*machine)->usable.empty(), "pods have a CPU to run on");
}
