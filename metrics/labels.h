#pragma once

#include <prometheus/client_metric.h>

#include <optional>
#include <string>
#include <vector>

#include "state/intent.h"

namespace qrmd {

using Label = prometheus::ClientMetric::Label;
using Labels = std::vector<Label>;

// Users' text. The format escapes quotes and line ends, but would pass a terminal's escapes.
std::string label_text(std::string_view text);

// "any" for what is tied to no one node.
Label node_label(std::optional<NumaId> node);

// The pod's namespace, name and UID, and then `more`.
Labels pod_labels(const PodIntent& pod, Labels more = {});

}  // namespace qrmd
