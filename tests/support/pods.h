#pragma once

#include "state/request.h"
#include "tests/support/machines.h"

// Pods for tests that start below the dialects.

namespace qrmd {

inline Rules shared() { return {}; }
inline Rules bound_shared() { return {.binding = Binding::node}; }
inline Rules reclaimed() { return {.qos = QosClass::reclaimed}; }
inline Rules bound_reclaimed() { return {.qos = QosClass::reclaimed, .binding = Binding::node}; }
inline Rules system_pod() { return {.qos = QosClass::system}; }
inline Rules dedicated() { return {.qos = QosClass::dedicated, .binding = Binding::local}; }
inline Rules bound_dedicated() { return {.qos = QosClass::dedicated, .binding = Binding::node}; }
inline Rules exclusive() { return {.qos = QosClass::dedicated, .binding = Binding::exclusive}; }
inline Rules guaranteed() {
  return {.qos = QosClass::dedicated, .binding = Binding::local, .ownership = Ownership::container};
}

// The rules with one of them changed.
template <class Value, class New>
Rules with(Rules rules, Value Rules::* rule, New value) {
  rules.*rule = static_cast<Value>(value);
  return rules;
}
inline Rules claim(int domains) { return with(dedicated(), &Rules::l3_domains, domains); }

inline Container container(std::string name, double cpus, Bytes memory = gib(1),
                           Role role = Role::main) {
  return {.name = std::move(name),
          .role = role,
          .requests = {.cpu = must(to_cpu(cpus)), .memory = {{ordinary_pages, memory}}}};
}

inline Admit pod(const std::string& name, Rules rules, std::vector<Container> containers) {
  return {{.uid = {name}, .name_space = "default", .name = name, .rules = std::move(rules)},
          std::move(containers)};
}

inline Admit pod(const std::string& name, Rules rules, double cpus, Bytes memory = gib(1)) {
  return pod(name, std::move(rules), {container("main", cpus, memory)});
}

// One resource of the pod's first container, as a kubelet asks for it.
inline Allocate allocation(Resource resource, const Admit& admit, const NodeSet& nodes = {},
                           bool resize = false) {
  return {resource, {admit.pod, admit.containers.front(), resize}, nodes};
}

}  // namespace qrmd
