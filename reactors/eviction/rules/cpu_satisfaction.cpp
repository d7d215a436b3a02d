#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {

// Koordinator's rule: reclaimed pods use all that they can have, and it is too little of what they
// request.
void cpu_satisfaction(Hearing& hearing) {
  if (!hearing.view().busy) return;
  Group pods;
  MilliCpu requested;
  MilliCpu used;
  std::vector<Relief> reliefs;
  for (const Candidate& pod : hearing.view().pods) {
    pods.push_back(&pod);
    requested += pod.cpu_request;
    used += pod.cpu_use;
    if (pod.cpu_request <= MilliCpu{}) continue;
    reliefs.push_back(
        {&pod, pod.cpu_request.value,
         static_cast<double>(pod.cpu_use.value) / static_cast<double>(pod.cpu_request.value)});
  }
  const Options& options = hearing.options;
  const MilliCpu supply = cpu_supply(*hearing.view().busy, pods);
  const bool hungry = used * 10 >= supply * 9 || supply < whole_cpus(1);
  const bool unsatisfied = supply * 100 <= requested * options.satisfaction_lower_percent;
  const Complaint complaint{Rule::cpu_satisfaction, {}};
  if (!hungry || !unsatisfied || !hearing.lasted(complaint, options.patience)) return;
  hearing.cover(complaint,
                requested.value * options.satisfaction_upper_percent / 100 - supply.value,
                std::move(reliefs),
                fmt::format("reclaimed pods can have {} of the {} CPUs that they request, which "
                            "is no more than {}%",
                            supply, requested, options.satisfaction_lower_percent));
}

}  // namespace qrmd::eviction
