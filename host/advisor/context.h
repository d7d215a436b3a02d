#pragma once

#include "host/config/config.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"

namespace prometheus {
class Registry;
}

namespace qrmd {

class CgroupWriter;
class SampleBoard;

// What every advisor works with. All of it outlives them.
struct AdvisorContext {
  const Config& config;
  Dispatcher& dispatcher;
  prometheus::Registry& registry;
  Readiness& readiness;
  CgroupWriter* cgroups = nullptr;  // Null where none are written.
  SampleBoard* samples = nullptr;
};

}  // namespace qrmd
