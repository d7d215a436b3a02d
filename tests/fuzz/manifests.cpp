#include "host/manifests/manifests.h"

#include "tests/fuzz/fuzz.h"

void qrmd::fuzz(std::string_view input) {
  const auto manifests = read_manifests({as_file(input)});
  if (!manifests) return;
  for (const auto& pod : manifests->pods) {
    auto intent = read_intent(pod.description, busy_node().snapshot.machine());
    if (!intent) continue;
    intent->total = pod.total;
    try_request(Admit{*intent, pod.containers});
  }
}
