#pragma once

#include <atomic>

#include "host/http/server.h"
#include "host/rpc/listener.h"
#include "host/status/chronicler.h"
#include "host/status/description.h"
#include "host/supervisor/supervisor.h"
#include "metrics/readiness.h"

namespace qrmd::status {

// The daemon's side of `qrmd status`, `qrmd explain` and the page. Thread-safe.
class Service {
 public:
  // All must outlive it.
  struct Context {
    Supervisor& supervisor;
    const ThrottleOverlay& throttles;
    const PressureBoard& pressure;
    Readiness& readiness;
  };

  // Where the control socket cannot be made, it says so, and the daemon goes on without.
  Service(const Context& context, const std::filesystem::path& state_dir);

  // For doors and the evictor to write to.
  History& history() { return history_; }
  // For the suppressor, to call after it has answered each pressure.
  std::function<void(const Pressure&)> witness();
  void set_sensing(bool sensing) { sensing_ = sensing; }

  // Adds the page, and all that it loads.
  Routes with_page(Routes routes) const;

 private:
  Conditions conditions() const;
  std::string answer(std::string_view question) const;

  Context context_;
  History history_;
  Chronicler chronicler_;
  std::atomic<bool> sensing_ = false;
  rpc::Listener listener_;
};

}  // namespace qrmd::status
