#pragma once

#include <random>

#include "state/domains.h"
#include "tests/support/claims.h"
#include "tests/support/invariants.h"
#include "tests/support/pods.h"

namespace qrmd {

// Random machines, pods and advice, the same for the same seed.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool chance(std::size_t one_in) { return below(one_in) == 0; }

  CpuSet some(const CpuSet& cpus, std::size_t one_in) {
    CpuSet chosen;
    for (const CpuId cpu : cpus) {
      if (chance(one_in)) chosen.insert(cpu);
    }
    return chosen;
  }
  CpuSet reservation(const Topology& topology) {
    return some(topology.cpus() - CpuSet{topology.cpus().front()}, 12);
  }

  std::shared_ptr<const Machine> machine(const std::string& source = "") {
    const Topology topology = must(Topology::load(source.empty() ? shape() : source));
    Settings settings{.reserved_cpus = reservation(topology), .max_ref_count = chance(4) ? 2U : 1U};
    for (const CpuSet& domain : domains_of(topology, chance(3) ? topology.cpus() : CpuSet{})) {
      if (chance(2)) settings.dra_cpus |= domain;
    }
    return must(Machine::make(topology, settings));
  }

  Rules rules() {
    const std::array kinds{shared(),     bound_shared(), reclaimed(), bound_reclaimed(),
                           system_pod(), dedicated(),    exclusive(), bound_dedicated(),
                           guaranteed(), guaranteed(),   claim(1),    claim(2)};
    Rules rules = kinds.at(below(kinds.size()));
    rules.shares_node = !chance(12);
    if (rules.qos == QosClass::shared && chance(3)) rules.pool = chance(2) ? "a" : "b";
    if (rules.qos != QosClass::dedicated) return rules;
    if (chance(3)) rules.core_use = static_cast<CoreUse>(below(6));
    if (chance(6)) rules.even_nodes = static_cast<Strength>(below(3));
    if (chance(6)) rules.fewest_sockets = static_cast<Strength>(below(3));
    if (chance(6)) rules.apart = static_cast<Apart>(below(3));
    if (chance(8) && rules.ownership == Ownership::pod) rules.node_count = 2;
    rules.topology_policy = static_cast<TopologyPolicy>(chance(3) ? below(4) : 1);
    rules.topology_scope = static_cast<TopologyScope>(below(2));
    return rules;
  }

  Container sized(std::string name, Role role, const Rules& rules, const Machine& machine) {
    const auto& topology = machine.topology;
    const auto per_node = topology.cpus().size() / topology.cpu_nodes().size();
    auto cpus = static_cast<double>(below(chance(4) ? 2 * per_node : per_node / 2 + 1) + 1);
    if (chance(6)) cpus -= 0.5;
    if (rules.l3_domains > 0 && !topology.l3s().empty()) {
      cpus = static_cast<double>(topology.l3s().back().size() * rules.l3_domains);
    }
    const auto node_memory = ordinary(machine.allocatable(topology.home_nodes().front())).value;
    const Bytes memory{node_memory / 16 * static_cast<std::int64_t>(below(chance(5) ? 24 : 5))};
    return container(std::move(name), cpus, memory, role);
  }

  Admit any_pod(const std::string& name, const Machine& machine) {
    Admit admit = pod(name, rules(), std::vector<Container>{});
    const Rules& rules = admit.pod.rules;
    if (chance(5)) admit.containers.push_back(sized("setup", Role::init, rules, machine));
    admit.containers.push_back(sized("main", Role::main, rules, machine));
    if (chance(4)) admit.containers.push_back(sized("side", Role::sidecar, rules, machine));
    return admit;
  }

  // A claim as a scheduler would make it, from what is published and unsold.
  std::optional<Prepare> sale(const std::string& name, const Snapshot& seen) {
    const CpuSet unsold = cpus_for_claims(seen) - cpus_in_claims(seen);
    const auto domains = domains_of(seen.topology(), unsold);
    if (domains.empty()) return std::nullopt;
    const CpuSet& domain = domains.at(below(domains.size()));
    const std::size_t most = unsold.overlap(domain);
    return preparation(name, name, domain, chance(2) ? most : 1 + below(most));
  }

  // Halves the shared pools, and gives reclaimed pods the rest.
  Request advice(const Snapshot& seen) {
    Layout layout{.blocks = {{{}, seen.settings().reserved_cpus.size(), {"reserve"}}}};
    for (const auto& [id, pool] : seen.pools->shared) {
      layout.blocks.push_back({id.node, (pool.cpus.size() + 1) / 2, {to_string(id)}});
    }
    for (const auto& pod : pods_in(seen)) {
      for (const auto& container : pod.containers) {
        const auto cpus = cpus_of(seen, pod, container.name);
        if (!cpus || container.role == Role::init) continue;
        const ContainerId id{pod.intent.uid, container.name};
        if (pod.cpu_grant(id.name)->qos == QosClass::dedicated) {
          layout.blocks.push_back({{}, cpus->size(), {}, {id}});
        } else {
          layout.members[id] = to_string(pool_of(seen, pod, id.name));
        }
      }
    }
    return chance(4) ? Request{Expire{Resource::cpu}} : CpuAdvice{.layout = layout};
  }

 private:
  std::string shape() {
    const auto nodes = fmt::format("numa:{}(memory=8GiB)", 1 + below(chance(6) ? 7 : 3));
    const auto caches = fmt::format("l3:{}", 1 + below(3));
    const std::array middles{nodes + " " + caches, "l3:1 " + nodes, nodes};
    const auto& middle = middles.at(below(3));
    const auto sockets = 1 + below(2);
    const auto cores = 2 + below(3);
    return fmt::format("pack:{} {} core:{} pu:{}", sockets, middle, cores, 1U << below(3));
  }

  std::mt19937 random_;
};

}  // namespace qrmd
