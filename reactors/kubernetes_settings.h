#pragma once

#include <vector>

#include "reactors/pace.h"
#include "state/dialects/lent_names.h"

namespace qrmd {

// The operator's choices for the reactors that use the API server.
struct KubernetesSettings {
  Milliseconds grace_period{30'000};  // For the watch to show a newly admitted pod.
  std::vector<Naming> reclaimed_names = {Naming::katalyst};
  bool report_topology = true;
  Milliseconds report_interval{10'000};
};

}  // namespace qrmd
