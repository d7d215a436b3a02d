#include "state/throttles.h"

#include "state/placement.h"

namespace qrmd {

const Throttle* throttle_of(const Throttles& throttles, const Pod& pod) {
  if (pod.rules().qos != QosClass::reclaimed) return nullptr;
  const auto found = throttles.find(pod.intent.uid);
  return found == throttles.end() ? nullptr : &found->second;
}

std::optional<CpuSet> cpus_now(const Snapshot& snapshot, const Throttles& throttles, const Pod& pod,
                               std::string_view container) {
  auto cpus = cpus_of(snapshot, pod, container);
  const Throttle* throttle = throttle_of(throttles, pod);
  if (cpus && throttle != nullptr && !throttle->keep_off.contains(*cpus)) {
    *cpus -= throttle->keep_off;
  }
  return cpus;
}

}  // namespace qrmd
