#include <benchmark/benchmark.h>

#include "tests/support/test_node.h"

// Hints and placement for one pod, both resources, with no actor, socket or disk.

namespace qrmd {
namespace {

struct Setting {
  const char* topology;
  int pods;
};
constexpr Setting full_node{large_machine, 250};
constexpr Setting many_nodes{"group:16 numa:4(memory=8GiB) pack:2 core:2 pu:1", 100};
constexpr Setting huge_node{"pack:8 numa:4(memory=96GiB) l3:4 core:8 pu:2", 2500};

// Two fifths shared, and a fifth each reclaimed, bound shared and dedicated.
TestNode filled(const Setting& setting) {
  TestNode node{setting.topology,
                {.reserved_cpus = cpu_list("0-1"), .node_choice = NodeChoice::packing}};
  const std::array kinds{shared(), shared(), reclaimed(), bound_shared(), guaranteed()};
  for (int index = 0; index < setting.pods; ++index) {
    const Rules& rules = kinds.at(static_cast<std::size_t>(index % 5));
    const double cpus = rules.qos == QosClass::dedicated ? 1 + index % 3 : 0.25;
    const auto verdict = node.apply(pod(std::to_string(index), rules, cpus, mib(256)));
    if (verdict != "ok") throw std::runtime_error(verdict);
  }
  return node;
}

void keep(const auto& result) {
  if (!result) throw std::runtime_error(result.error().message);
}

// qrmd merges the hints, as in `simulate`.
void joint(benchmark::State& state, const Setting& setting, const Rules& rules, double cpus) {
  const TestNode node = filled(setting);
  const Request request = pod("new", rules, cpus);
  while (state.KeepRunning()) keep(decide(node.policies, node.snapshot, request, node.now));
}

// The four calls of a QRM kubelet.
void separate(benchmark::State& state, const Setting& setting, const Rules& rules, double cpus) {
  const TestNode node = filled(setting);
  const Admit admit = pod("new", rules, cpus);
  const NodeSet nodes =
      decide(node.policies, node.snapshot, admit, node.now).value().pods().find({"new"})->nodes();
  const Request cpu = allocation(Resource::cpu, admit, nodes);
  const Request memory = allocation(Resource::memory, admit, nodes);
  const Intent& intent = std::get<Allocate>(cpu).intent;
  while (state.KeepRunning()) {
    keep(hints_for(node.policies, node.snapshot, Resource::cpu, intent, node.now));
    keep(hints_for(node.policies, node.snapshot, Resource::memory, intent, node.now));
    const auto half = decide(node.policies, node.snapshot, cpu, node.now);
    keep(decide(node.policies, half.value(), memory, node.now));
  }
}

const bool registered = [] {
  const std::vector<std::tuple<const char*, Setting, Rules, double>> cases{
      {"384-cpus/shared", full_node, shared(), 0.5},
      {"384-cpus/bound-shared", full_node, bound_shared(), 0.5},
      {"384-cpus/bound-dedicated", full_node, bound_dedicated(), 4},
      {"384-cpus/exclusive", full_node, exclusive(), 4},
      {"384-cpus/guaranteed", full_node, guaranteed(), 4},
      {"384-cpus/guaranteed-two-nodes", full_node, guaranteed(), 60},
      {"384-cpus/l3-claim", full_node, claim(1), 16},
      {"64-nodes/guaranteed", many_nodes, guaranteed(), 4},
      {"64-nodes/guaranteed-ten-nodes", many_nodes, guaranteed(), 40},
      {"64-nodes/exclusive", many_nodes, exclusive(), 8},
      {"2048-cpus/guaranteed", huge_node, guaranteed(), 4}};
  for (const auto& [name, setting, rules, cpus] : cases) {
    for (const auto& [way, run] : {std::pair{"joint", &joint}, std::pair{"qrm", &separate}}) {
      const auto title = fmt::format("placement/{}/{}", name, way);
      benchmark::RegisterBenchmark(title.c_str(), run, setting, rules, cpus)
          ->Unit(benchmark::kMicrosecond)
          ->MinTime(0.2);
    }
  }
  return true;
}();

}  // namespace
}  // namespace qrmd
