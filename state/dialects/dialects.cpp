#include "state/dialects/dialects.h"

#include "state/dialects/policy_options.h"
#include "state/dialects/reading.h"

namespace qrmd {
namespace {

void read_kubernetes_class(Reading& reading) {
  if (reading.pod.qos != KubernetesQos::guaranteed || !reading.settings().pin_guaranteed) return;
  Rules& rules = reading.rules();
  rules.qos = QosClass::dedicated;
  rules.binding = Binding::local;
  rules.ownership = Ownership::container;
  apply_policy_options(reading.options, rules);
}

void read_rules(Reading& reading) {
  read_own_options(reading);
  if (read_katalyst(reading)) {
    read_own_placement(reading);
    return;
  }
  if (!read_koordinator_class(reading)) read_kubernetes_class(reading);
  read_koordinator_allocation(reading);
  read_own_placement(reading);
  read_koordinator_preferences(reading);
}

}  // namespace

Result<PodIntent> read_intent(const PodDescription& pod, const Machine& machine) {
  Reading reading{.pod = pod,
                  .machine = machine,
                  .intent = {.uid = pod.uid, .name_space = pod.name_space, .name = pod.name}};
  reading.rules().topology_policy = machine.settings.topology_policy;
  reading.rules().topology_scope = machine.settings.topology_scope;
  reading.intent.total =
      Fields::of_annotation(reading, "pod.kubernetes.io/pod-aggregated-requests").requests();
  read_rules(reading);
  if (reading.refusal) return std::unexpected(std::move(*reading.refusal));

  Traits& traits = reading.intent.traits;
  traits.priority = pod.priority;
  for (const auto& key : machine.settings.kept_labels) {
    if (const auto label = pod.labels.find(key); label != pod.labels.end()) {
      traits.labels.insert(*label);
    }
  }
  return std::move(reading.intent);
}

}  // namespace qrmd
