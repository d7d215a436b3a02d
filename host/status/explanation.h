#pragma once

#include "host/status/description.h"

namespace qrmd::status {

// All that is known of the pod that `wanted` names by UID, "namespace/name" or name, as JSON that
// docs/status.md documents. The error names the candidates where there are several, or the nearest.
std::expected<Json, std::string> explain(const Snapshot& snapshot, const Conditions& conditions,
                                         std::string_view wanted);

}  // namespace qrmd::status
