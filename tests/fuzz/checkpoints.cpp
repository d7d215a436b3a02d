#include "host/migration/takeover.h"
#include "tests/fuzz/fuzz.h"

// The first line is a CPU plugin's file and the rest a memory plugin's, Katalyst's or the
// kubelet's.
void qrmd::fuzz(std::string_view input) {
  static const TestNode empty{sixteen_cpus};
  const std::string cpu = take(input, '\n');
  const auto try_taking = [](const auto& state) {
    if (const auto taken = take_over(empty.policies, empty.snapshot, state, empty.now))
      check(*taken);
  };
  KatalystState katalyst;
  if (parse_katalyst_cpu(cpu, katalyst) && parse_katalyst_memory(input, katalyst))
    try_taking(katalyst);
  KubeletState kubelet;
  if (parse_kubelet_cpus(cpu, kubelet) && parse_kubelet_memory(input, kubelet)) try_taking(kubelet);
}
