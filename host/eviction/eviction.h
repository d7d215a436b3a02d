#pragma once

#include "host/config/config.h"
#include "host/status/history.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"

namespace prometheus {
class Registry;
}

namespace qrmd {

class CgroupWriter;
class KubernetesLink;
class PressureBoard;
class SampleBoard;

// The evictor with its outlet, joined to the rest of the daemon. It runs until it is destroyed.
class Eviction {
 public:
  // All must outlive it. A pointer is null where the daemon runs without that part.
  struct Context {
    const Config& config;
    Dispatcher& dispatcher;
    prometheus::Registry& registry;
    Readiness& readiness;
    KubernetesLink* kubernetes = nullptr;
    PressureBoard* pressure = nullptr;
    CgroupWriter* cgroups = nullptr;
    status::History* history = nullptr;
    const SampleBoard* samples = nullptr;
  };

  // Null where no rule is on.
  static std::expected<std::unique_ptr<Eviction>, std::string> start(const Context& context);
  virtual ~Eviction() = default;
};

}  // namespace qrmd
