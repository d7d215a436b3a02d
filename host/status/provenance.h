#pragma once

#include <nlohmann/json_fwd.hpp>

#include "state/dialects/dialects.h"

namespace qrmd::status {

// The class and each rule that is not at its default, by the names that the ledger stores.
nlohmann::json describe_rules(const PodIntent& pod);

// Each label, annotation and QoS class of the pod, with the rules that it gave, or its fault. The
// dialects read the pod again with one more key each time, so this cannot differ from what they do.
nlohmann::json trace_keys(const PodDescription& pod, const Machine& machine);

}  // namespace qrmd::status
