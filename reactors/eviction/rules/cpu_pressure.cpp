#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {
namespace {

// A pod that keeps more of its CPU time than this is still getting its work done.
constexpr double starving_level = 0.5;

}  // namespace

// Nobody can say how many must go, so each node loses one pod and is then watched afresh.
void cpu_pressure(Hearing& hearing) {
  ByNode<std::vector<Relief>> offenders;
  NodeSet suffering;
  for (const Candidate& pod : hearing.view().pods) {
    if (!pod.suppression) continue;
    const Suppression& held = *pod.suppression;
    const bool starved = held.level >= starving_level &&
                         hearing.view().at - held.since >= hearing.options.longest_suppression;
    if (!held.pressure_persists && !starved) continue;
    if (held.pressure_persists) suffering |= held.nodes;
    for (const NumaId id : held.nodes) {
      offenders[id].push_back({&pod, 1, static_cast<double>(pod.cpu_use.value)});
    }
  }
  for (auto& [id, reliefs] : offenders) {
    const Complaint complaint{Rule::cpu_pressure, fmt::format("{}", id)};
    if (!hearing.lasted(complaint, hearing.options.patience)) continue;
    const auto why =
        suffering.contains(id)
            ? fmt::format(
                  "protected pods on NUMA node {} still wait for CPU, though it is held "
                  "as tightly as it can be",
                  id)
            : fmt::format("it has been suppressed on NUMA node {} for more than {} s", id,
                          hearing.options.longest_suppression.count() / 1000);
    hearing.cover(complaint, 1, std::move(reliefs), why);
  }
}

}  // namespace qrmd::eviction
