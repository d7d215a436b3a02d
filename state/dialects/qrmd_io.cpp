#include "state/dialects/policy_options.h"
#include "state/dialects/reading.h"

namespace qrmd {
namespace {

constexpr std::string_view prefix = "qrmd.io/";
constexpr std::string_view l3_domains = "qrmd.io/l3-domains";
constexpr std::string_view policy_options = "qrmd.io/cpu-policy-options";
constexpr std::string_view topology_policy = "qrmd.io/topology-policy";
constexpr std::string_view topology_scope = "qrmd.io/topology-scope";

constexpr std::array read_names = {l3_domains, policy_options, topology_policy, topology_scope};
constexpr auto written_names =
    std::to_array<std::string_view>({"qrmd.io/cgroup-path", "qrmd.io/l3-domain-cpus"});

void reject_unknown_names(Reading& reading) {
  const auto& annotations = reading.pod.annotations;
  for (auto at = annotations.lower_bound(prefix);
       at != annotations.end() && at->first.starts_with(prefix); ++at) {
    const std::string& name = at->first;
    if (std::ranges::count(read_names, name) + std::ranges::count(written_names, name) == 0) {
      reading.reject(quote(name),
                     fmt::format("unknown; the nearest is {}", nearest(name, read_names)));
    }
  }
}

std::optional<PolicyOptions> pod_options(Reading& reading, const StaticOptions& defaults) {
  return reading.annotation(
      policy_options, [&](std::string_view list) { return parse_policy_options(list, defaults); });
}

void claim_domains(Reading& reading, std::size_t count) {
  Rules& rules = reading.rules();
  if (rules.qos == QosClass::reclaimed || rules.qos == QosClass::system) {
    reading.reject(l3_domains, fmt::format("a {} pod cannot claim an L3", rules.qos));
  } else if (rules.binding == Binding::exclusive) {
    reading.reject(l3_domains, "it cannot go with numa_exclusive, which takes whole NUMA nodes");
  } else if (!rules.cpus.empty()) {
    reading.reject(l3_domains, "it cannot go with the exact cpuset in resource-status");
  }
  // The node's options are for loose CPUs: one of them would idle half of every claimed core.
  rules = {.qos = QosClass::dedicated,
           .binding = Binding::local,
           .shares_node = rules.shares_node,
           .nodes = rules.nodes,
           .node_count = rules.node_count,
           .l3_domains = count,
           .topology_policy = rules.topology_policy,
           .topology_scope = rules.topology_scope};
}

}  // namespace

void read_own_options(Reading& reading) {
  reject_unknown_names(reading);
  reading.options = reading.settings().static_options;
  const auto options = pod_options(reading, reading.options);
  if (!options) return;
  if (options->strict_cpu_reservation) {
    reading.reject(policy_options, "strict-cpu-reservation can be set only for the whole node");
  }
  reading.options = options->placement;
}

void read_own_placement(Reading& reading) {
  Rules& rules = reading.rules();
  if (const auto policy = reading.annotation(topology_policy, parse_enum<TopologyPolicy>)) {
    rules.topology_policy = *policy;
  }
  if (const auto scope = reading.annotation(topology_scope, parse_enum<TopologyScope>)) {
    rules.topology_scope = *scope;
  }
  const auto domains = reading.annotation(l3_domains, integer_in(0, CpuSet::limit)).value_or(0);
  if (domains > 0) claim_domains(reading, static_cast<std::size_t>(domains));

  // What the pod itself switches on holds in every dialect.
  const auto own = pod_options(reading, {});
  if (!own || rules.qos != QosClass::dedicated || !rules.cpus.empty()) return;
  const auto sound = check_policy_options(own->placement, rules.topology_policy);
  if (!sound) reading.reject(policy_options, sound.error());
  apply_policy_options(own->placement, rules);
}

}  // namespace qrmd
