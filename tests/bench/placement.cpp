#include "tests/bench/bench.h"
#include "tests/support/test_node.h"

// Hints and placement for one pod, both resources, with no actor, socket or disk.

namespace qrmd::bench {

void placement(const Size& size, Figures& figures) {
  TestNode node{size.topology,
                {.reserved_cpus = cpu_list("0-1"), .node_choice = NodeChoice::packing}};
  const std::array kinds{shared(), shared(), reclaimed(), bound_shared(), guaranteed()};
  for (int index = 0; index < size.pods; ++index) {
    const Rules& rules = kinds.at(static_cast<std::size_t>(index % 5));
    const double cpus = rules.qos == QosClass::dedicated ? 1 + index % 3 : 0.25;
    const auto verdict = node.apply(pod(std::to_string(index), rules, cpus, mib(256)));
    if (verdict != "ok") throw std::runtime_error(verdict);
  }

  const std::vector<std::tuple<std::string, Rules, double>> cases{
      {"Shared", shared(), 0.5},
      {"Bound shared", bound_shared(), 0.5},
      {"Bound dedicated", bound_dedicated(), 4},
      {"Exclusive", exclusive(), 4},
      {"Guaranteed, 4 CPUs", guaranteed(), 4},
      {"Guaranteed, 80 CPUs on several nodes", guaranteed(), 80},
      {"One L3", claim(1), 16}};
  for (const auto& [row, rules, cpus] : cases) {
    const Request request = pod("new", rules, cpus);
    const auto place = [&] { return decide(node.policies, node.snapshot, request, node.now); };
    if (!place()) continue;  // The machine has no room for such a pod, so its cell stays empty.
    for (int round = 0; round < 500; ++round) figures.time(row, place);
  }
}

}  // namespace qrmd::bench
