#pragma once

#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

namespace qrmd::rpc {

// Where a door notes how long one of its methods takes.
inline prometheus::Histogram& durations(prometheus::Registry& registry, const std::string& door,
                                        const std::string& method) {
  return prometheus::BuildHistogram()
      .Name("qrmd_rpc_duration_seconds")
      .Help("Time from a call's arrival to its answer.")
      .Register(registry)
      .Add({{"door", door}, {"method", method}},
           std::vector{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.1, 1.0});
}

}  // namespace qrmd::rpc
