#include <nlohmann/json.hpp>

#include "state/dialects/dialects.h"
#include "tests/fuzz/fuzz.h"

// The input is lines of KEY=VALUE, which the pod has as annotations and as labels.
void qrmd::fuzz(std::string_view input) {
  // Protobuf and the API server let only UTF-8 through.
  try {
    (void)nlohmann::json(input).dump();
  } catch (const nlohmann::json::type_error&) {
    return;
  }
  PodDescription description{.uid = {"new"}, .name_space = "kube-system", .name = "new"};
  description.qos = static_cast<KubernetesQos>(input.size() % 3);
  while (!input.empty()) {
    const std::string key = take(input, '=');
    description.annotations[key] = take(input, '\n');
  }
  description.labels = description.annotations;
  if (const auto intent = read_intent(description, busy_node().snapshot.machine())) {
    try_request(Admit{*intent, {container("main", 2)}});
  }
}
