#pragma once

#include <map>

#include "tests/support/dice.h"

namespace qrmd {

// Everyone who asks for changes: a QRM kubelet, a runtime, the DRA kubelet, advisors, the pod watch
// and the operator. None waits for an answer before the next asks.
class Clients {
 public:
  explicit Clients(Dice& dice) : dice_(dice), door_(static_cast<Door>(dice.below(3))) {}

  // What one of them asks next, having seen this.
  Request next(const Snapshot& seen);

 private:
  enum class Door : std::uint8_t { qrm, nri, whole };

  Request about(const std::string& name, const Snapshot& seen);
  Request through_door(Admit& pod, const Snapshot& seen);
  Request about_claim(const std::string& name, const Snapshot& seen);
  Request census(const Snapshot& seen);
  Request reload(const Snapshot& seen);

  Dice& dice_;
  Door door_;
  std::map<std::string, Admit> pods_;
};

}  // namespace qrmd
