#pragma once

#include <optional>
#include <string>

#include "state/intent.h"
#include "state/machine.h"
#include "state/refusal.h"

// Reads Katalyst's, Koordinator's, Kubernetes' and our own way to describe a pod into one intent.

namespace qrmd {

enum class KubernetesQos : std::uint8_t { guaranteed, burstable, best_effort };
constexpr auto names_of(KubernetesQos /*unused*/) {
  return std::to_array<std::string_view>({"Guaranteed", "Burstable", "BestEffort"});
}

// A pod as a door sees it.
struct PodDescription {
  PodUid uid;
  std::string name_space;
  std::string name;
  StringMap labels;
  StringMap annotations;
  std::optional<KubernetesQos> qos;  // Not every door knows it.
  std::int32_t priority = 0;
};

// A refusal names the annotation and what is wrong with it.
Result<PodIntent> read_intent(const PodDescription& pod, const Machine& machine);

// Notes one entry of a Kubernetes resource list, by the name that the pod used: "cpu", "memory",
// "hugepages-2Mi", or a peer's name for lent capacity. `amount` is the quantity as a number.
// Returns the resource that it counts as, or nothing for a name that is none of ours.
Result<std::optional<Resource>> read_request(std::string_view name, double amount,
                                             Requests& requests);

}  // namespace qrmd
