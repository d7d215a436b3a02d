#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "metrics/pressure/sensor.h"
#include "state/snapshot.h"

namespace qrmd {

// A victim, and the offender that was named with it, if one was.
struct Complaint {
  Stall stall = Stall::cpu_wait;
  PodUid victim;
  std::optional<PodUid> offender;
  NumaId node{};

  auto operator<=>(const Complaint&) const = default;
};

struct PressureReport {
  SensorKind sensor = SensorKind::off;
  std::size_t watched_pods = 0;
  SensorReadings readings;
  std::map<Complaint, std::uint64_t> complaints;
  Suppressions suppressions;
};

// Leaves out every pod that is not in the ledger.
std::vector<prometheus::MetricFamily> pressure_series(const Snapshot& snapshot,
                                                      const PressureReport& report);

}  // namespace qrmd
