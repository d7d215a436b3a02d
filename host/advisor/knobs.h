#pragma once

#include <vector>

#include "state/knobs.h"
#include "state/topology.h"

namespace qrmd {

// The knobs of one reply that are for the cgroup writer. Each is judged alone.
struct ReadKnobs {
  void add(std::string_view name, const std::string& value, decltype(KnobSetting::target) target,
           Resource resource, const Topology& topology);

  std::vector<KnobSetting> settings;
  std::vector<RejectedKnob> rejected;
};

constexpr std::size_t longest_knob_value = 64 << 10;

}  // namespace qrmd
