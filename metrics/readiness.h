#pragma once

#include <mutex>
#include <string>

#include "state/text.h"

namespace qrmd {

// What qrmd is doing without, such as an advisor or the API server. /readyz and /metrics show each
// note. None makes the daemon unready, since admission goes on. Thread-safe.
class Readiness {
 public:
  // Replaces the component's note.
  void degraded(const std::string& component, std::string why);
  void recovered(const std::string& component);

  // By component.
  StringMap notes() const;

 private:
  mutable std::mutex mutex_;
  StringMap notes_;
};

}  // namespace qrmd
