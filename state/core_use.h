#pragma once

#include "state/intent.h"

namespace qrmd {

constexpr bool spreads(CoreUse use) {
  return use == CoreUse::spread_preferred || use == CoreUse::spread_only;
}

constexpr bool insists(CoreUse use) {
  return use == CoreUse::whole_only || use == CoreUse::spread_only;
}

}  // namespace qrmd
