#pragma once

#include <optional>
#include <set>

#include "host/nri/roster.h"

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

  // The id of a container that started during the spell and is not in the roster. No id comes
  // twice, since a new list may not have it either.
  std::optional<std::string> next_missed(const PodWatch& pods, Roster& roster);

 private:
  Time first_;
  Time last_;
  std::set<std::string> reported_;
};

}  // namespace qrmd::nri
