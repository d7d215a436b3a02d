#include <limits>
#include <tuple>

#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {
namespace {

void hear_group(Hearing& hearing, Group pods, const std::string& place) {
  const Options& options = hearing.options;
  const MilliCpu supply = cpu_supply(*hearing.view().busy, pods);
  std::erase_if(pods, [](const Candidate* pod) { return pod->going(); });
  // Katalyst's order.
  std::ranges::sort(pods, std::greater{}, [](const Candidate* pod) {
    return std::tuple{pod->cpu_request, -std::int64_t{pod->priority},
                      pod->name_space + "/" + pod->name, pod->uid};
  });
  MilliCpu requested;
  for (const Candidate* pod : pods) requested += pod->cpu_request;

  for (const Candidate* pod : pods) {
    if (pod->cpu_request <= MilliCpu{}) break;
    const double rate = supply <= MilliCpu{}
                            ? std::numeric_limits<double>::infinity()
                            : static_cast<double>(whole_cpus(ceil_cpus(requested)).value) /
                                  static_cast<double>(supply.value);
    const double tolerance =
        std::min(pod->tolerance.value_or(options.most_tolerance), options.most_tolerance);
    const Complaint complaint{Rule::suppression_tolerance, pod->uid.text};
    if (rate <= tolerance || !hearing.lasted(complaint, options.tolerance_patience)) continue;
    hearing.convict(complaint, *pod,
                    fmt::format("{} request {} CPUs and can have {}: a rate of {:.2f}, above its "
                                "tolerance of {}",
                                place, requested, supply, rate, tolerance));
    if (pod->going()) requested -= pod->cpu_request;
  }
}

}  // namespace

void suppression_tolerance(Hearing& hearing) {
  if (!hearing.view().busy) return;
  std::map<std::optional<NumaId>, Group> groups;
  for (const Candidate& pod : hearing.view().pods) groups[pod.node].push_back(&pod);
  for (auto& [node, pods] : groups) {
    hear_group(hearing, std::move(pods),
               node ? fmt::format("the reclaimed pods of NUMA node {}", *node)
                    : "the unbound reclaimed pods");
  }
}

}  // namespace qrmd::eviction
