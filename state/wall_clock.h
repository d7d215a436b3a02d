#pragma once

#include "state/units.h"

namespace qrmd {

// Not for policies, which are told the time.
inline Time wall_clock() {
  return std::chrono::floor<Time::duration>(std::chrono::system_clock::now());
}

}  // namespace qrmd
