#pragma once

#include "plugins/admission.h"
#include "plugins/cpu/policy.h"
#include "plugins/memory/policy.h"
#include "plugins/recovery.h"
#include "state/placement.h"
#include "tests/support/pods.h"

namespace qrmd {

// Two nodes of two L3s: 0-3, 4-7, 8-11 and 12-15. Core i is {2i, 2i+1}.
constexpr auto four_l3s = "pack:2 numa:1(memory=8GiB) l3:2 core:2 pu:2";

// A node that decides through the real policies, with no actors and no disk. Each change returns
// "ok", or the cause and message of its refusal.
class TestNode {
 public:
  explicit TestNode(const std::string& topology, Settings settings = {})
      : snapshot(make_machine(topology, std::move(settings))) {}
  explicit TestNode(std::shared_ptr<const Machine> machine) : snapshot(std::move(machine)) {}
  TestNode(const std::string& topology, std::string_view reserved)
      : TestNode(topology, {.reserved_cpus = cpu_list(reserved)}) {}

  std::string apply(const Request& request) {
    auto decided = decide(policies, snapshot, request, now);
    if (!decided) return describe(decided.error());
    snapshot = std::move(*decided);
    return "ok";
  }
  std::string remove(const std::string& name) { return apply(Remove{{name}}); }

  // Both resources on these nodes, as a kubelet would ask for them.
  std::string allocate(const Admit& admit, std::string_view nodes = "", bool resize = false) {
    const auto cpu = apply(allocation(Resource::cpu, admit, node_list(nodes), resize));
    return cpu == "ok" ? apply(allocation(Resource::memory, admit, node_list(nodes), resize)) : cpu;
  }

  // Such as "0* 1* 0-1", where a star marks the preferred. "any" means no preference.
  std::string hints(Resource resource, const Admit& admit, bool resize = false) const {
    const auto found =
        hints_for(policies, snapshot, resource, {admit.pod, admit.containers.front(), resize}, now);
    if (!found) return describe(found.error());
    std::string text;
    for (const auto& hint : *found)
      text += fmt::format(" {}{}", hint.nodes, hint.preferred ? "*" : "");
    return text.empty() ? "any" : text.substr(1);
  }

  const Pod& find(const std::string& name) const {
    const Pod* found = snapshot.pods().find({name});
    if (found == nullptr) throw std::runtime_error("no pod " + name);
    return *found;
  }
  CpuSet cpu_set(const std::string& name, std::string_view container = "main") const {
    return cpus_of(snapshot, find(name), container).value_or(CpuSet{});
  }
  std::string cpus(const std::string& name, std::string_view container = "main") const {
    return to_string(cpu_set(name, container));
  }
  std::string mems(const std::string& name, std::string_view container = "main") const {
    return to_string(mems_of(snapshot, find(name), container).value_or(NodeSet{}));
  }

  // Admits the pod, and gives its first container's CPUs or the refusal.
  std::string place(const Admit& admit) {
    const auto verdict = apply(admit);
    return verdict == "ok" ? cpus(admit.pod.name, admit.containers.front().name) : verdict;
  }
  // Gives exactly these CPUs to a pod of their own.
  void occupy(std::string_view list) {
    const CpuSet taken = cpu_list(list);
    const auto rules = with(dedicated(), &Rules::cpus, taken);
    const auto verdict =
        apply(pod(std::string{list}, rules, static_cast<double>(taken.size()), {}));
    if (verdict != "ok") throw std::runtime_error(verdict);
  }

  // Moves what it holds to another machine, as a restart does. Gives each loss as "pod: reason".
  std::vector<std::string> restart(const std::string& topology, Settings settings = {}) {
    snapshot.set_machine(make_machine(topology, std::move(settings)));
    auto [proposal, dropped] = recover(policies, snapshot);
    snapshot = std::move(proposal);
    std::vector<std::string> losses;
    for (const auto& [lost, reason] : dropped) losses.push_back(lost.name + ": " + reason);
    return losses;
  }

  Policies policies{std::make_shared<CpuPolicy>(), std::make_shared<MemoryPolicy>()};
  Snapshot snapshot;
  Time now{std::chrono::hours{1}};

 private:
  static std::string describe(const Refusal& refusal) {
    return fmt::format("{}: {}", refusal.cause, refusal.message);
  }
};

}  // namespace qrmd
