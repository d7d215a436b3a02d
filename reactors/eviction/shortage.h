#pragma once

#include "reactors/eviction/hearing.h"

// When a zone is short of memory, and what follows.

namespace qrmd::eviction {

// The least that should stay available. By default it grows with the square root of the zone, as
// the kernel's own reserve does: 128Mi of 1Gi, 1Gi of 64Gi, 4Gi of 1Ti.
Bytes memory_floor(const Zone& zone, const Options& options);

constexpr Milliseconds closest_watch{100};

// How long the zone may go unwatched, if pods fill it as fast as they can.
Milliseconds safe_for(const Zone& zone, const Options& options);

// Asks for reclaim at stalls or as the floor nears, and for evictions below it. `place` names the
// zone.
void relieve(Hearing& hearing, Rule rule, const Zone& zone, const std::string& place);

}  // namespace qrmd::eviction
