#pragma once

#include <optional>
#include <set>
#include <string>

#include "state/units.h"

namespace qrmd {
class PodWatch;
}

namespace qrmd::nri {

// While a plugin registers, an older runtime may create and start a container that is then in
// neither its list nor an event. Only the pod watch can tell of it.
class BlindSpell {
 public:
  void begin(Time now);
  void end(Time now);
  // For each container that the runtime tells of. The watch may show it running after it has gone.
  void heard_of(const std::string& id, Time now);

  // The id of a container that started during the spell, unheard of. No id comes twice, since a
  // new list may not have it either.
  std::optional<std::string> next_missed(const PodWatch& pods);

 private:
  Time first_;
  Time last_;
  std::set<std::string> known_;
};

}  // namespace qrmd::nri
