#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "state/snapshot.h"

namespace qrmd {

// Who has what. Derived anew for each scrape, so a pod's series go when the pod does.
std::vector<prometheus::MetricFamily> allocation_series(const Snapshot& snapshot);

}  // namespace qrmd
