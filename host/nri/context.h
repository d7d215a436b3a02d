#pragma once

#include <atomic>
#include <filesystem>

#include "host/nri/container_ids.h"
#include "host/status/history.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"
#include "state/throttles.h"

namespace prometheus {
class Registry;
}

namespace qrmd {
class KubernetesLink;
}

namespace qrmd::nri {

// What the door shares with the parts that start before it. Thread-safe.
struct Switchboard {
  ContainerIds ids;
  std::atomic<bool> cut_off = false;  // New containers do not reach qrmd, although they should.
};

// What the door works with. All that it refers to must outlive the door.
struct Context {
  std::filesystem::path socket;
  std::filesystem::path kubelet_dir;  // Empty where there is none to look at.
  bool dry_run = false;               // Decides, but changes and refuses no container.

  Switchboard& switchboard;
  Dispatcher& dispatcher;
  const ThrottleOverlay& throttles;
  KubernetesLink* kubernetes;  // May be null.
  prometheus::Registry& registry;
  Readiness& readiness;
  status::History& history;
};

}  // namespace qrmd::nri
