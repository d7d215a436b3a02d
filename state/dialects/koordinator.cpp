#include "state/dialects/reading.h"
#include "state/pod.h"
#include "state/rules.h"

namespace qrmd {
namespace {

constexpr std::string_view class_label = "koordinator.sh/qosClass";
constexpr std::string_view resource_spec = "scheduling.koordinator.sh/resource-spec";
constexpr std::string_view resource_status = "scheduling.koordinator.sh/resource-status";
constexpr std::string_view topology_spec = "scheduling.koordinator.sh/numa-topology-spec";
constexpr std::string_view extended_spec = "node.koordinator.sh/extended-resource-spec";

enum class Class : std::uint8_t { lse, lsr, ls, be, system };
constexpr auto names_of(Class /*unused*/) {
  return std::to_array<std::string_view>({"LSE", "LSR", "LS", "BE", "SYSTEM"});
}

enum class BindPolicy : std::uint8_t { usual, full, spread, constrained_burst };
constexpr auto names_of(BindPolicy /*unused*/) {
  return std::to_array<std::string_view>(
      {"Default", "FullPCPUs", "SpreadByPCPUs", "ConstrainedBurst"});
}

Parsed<Apart> parse_exclusive_policy(std::string_view text) {
  constexpr auto levels = std::to_array<std::string_view>({"None", "PCPULevel", "NUMANodeLevel"});
  const auto level = parse_choice(text, levels);
  if (!level) return failure(level);
  return static_cast<Apart>(*level);
}

// As in Koordinator, an unknown value is no class.
std::optional<Class> class_of(const PodDescription& pod) {
  const auto label = pod.labels.find(class_label);
  return label == pod.labels.end() ? std::nullopt : from_name<Class>(label->second);
}

// All the nodes that the scheduler listed, provided that it counted CPU on one of them.
NodeSet scheduled_nodes(const Reading& reading, const Fields& status) {
  const auto parse_node = [&](std::string_view id) {
    return parse_ids_among(id, reading.machine.topology.node_ids());
  };
  const auto entries = status.objects("numaNodeResources");
  const auto has_cpu = [](const Fields& entry) {
    return entry.object("resources").requests().cpu > MilliCpu{};
  };
  if (std::ranges::count_if(entries, has_cpu) == 0) return {};
  NodeSet nodes;
  // Go leaves a zero out of its JSON.
  for (const auto& entry : entries)
    nodes |= entry.get("node", parse_node).value_or(NodeSet{NumaId{}});
  return nodes;
}

// A runtime never sees extended resources, so Koordinator copies them into an annotation.
void read_extended_resources(Reading& reading) {
  const auto containers = Fields::of_annotation(reading, extended_spec).object("containers");
  MilliCpu cpu;
  Bytes memory;
  for (const auto& field : containers.all()) {
    const auto container = containers.object(field.first);
    const auto requests = container.object("requests").requests();
    const auto limits = container.object("limits").requests();
    cpu += requests.cpu.value_or(limits.cpu.value_or(MilliCpu{}));
    memory += ordinary(requests.states(Resource::memory) ? requests.memory : limits.memory);
    if (cpu > largest_cpu_request || memory > largest_memory_request) {
      reading.reject(extended_spec, "the containers' requests add up to more than any machine has");
      return;
    }
  }
  Requests& total = reading.intent.total;
  if (cpu.value > 0 && total.cpu.value_or(MilliCpu{}).value == 0) total.cpu = cpu;
  if (memory.value > 0 && ordinary(total.memory).value == 0) total.memory[ordinary_pages] = memory;
}

std::optional<CoreUse> core_use_for(std::optional<BindPolicy> policy, CoreUse whole,
                                    CoreUse spread) {
  if (!policy || policy == BindPolicy::constrained_burst) return std::nullopt;
  return policy == BindPolicy::spread ? spread : whole;
}

}  // namespace

bool read_koordinator_class(Reading& reading) {
  const auto label = class_of(reading.pod);
  if (!label) return false;
  Rules& rules = reading.rules();
  if (label == Class::lse || label == Class::lsr) {
    rules.qos = QosClass::dedicated;
    rules.binding = Binding::local;
    rules.whole_cpus_only = true;
    rules.lends_cpus = label == Class::lsr;
    rules.core_use =
        reading.options.full_pcpus_only ? CoreUse::whole_only : CoreUse::whole_preferred;
  } else if (label == Class::be) {
    rules.qos = QosClass::reclaimed;
  } else if (label == Class::system && !reading.settings().system_cpus.empty() &&
             reading.in_system_namespace()) {
    rules.qos = QosClass::system;
  }
  return true;
}

void read_koordinator_allocation(Reading& reading) {
  read_extended_resources(reading);
  Rules& rules = reading.rules();
  const auto policy = Fields::of_annotation(reading, topology_spec)
                          .get("numaTopologyPolicy", parse_enum<TopologyPolicy>);
  if (policy) rules.topology_policy = *policy;

  const auto status = Fields::of_annotation(reading, resource_status);
  const auto cpus = status.get("cpuset", [&](std::string_view list) {
    return parse_ids_among(list, reading.machine.topology.cpus());
  });
  const NodeSet nodes = scheduled_nodes(reading, status);
  if (!cpus && nodes.empty()) return;

  // The scheduler's choice replaces whatever the class asked for.
  const bool reclaimed = rules.qos == QosClass::reclaimed;
  rules = plain_rules(rules);
  if (cpus) {
    rules.qos = QosClass::dedicated;
    rules.binding = Binding::local;
    rules.cpus = *cpus;
    rules.lends_cpus = class_of(reading.pod) != Class::lse;
    return;
  }
  if (reclaimed) rules.qos = QosClass::reclaimed;
  if (!reclaimed || reading.settings().confine_best_effort) rules.confined_to = nodes;
}

void read_koordinator_preferences(Reading& reading) {
  const auto spec = Fields::of_annotation(reading, resource_spec);
  const auto required = core_use_for(spec.get("requiredCPUBindPolicy", parse_enum<BindPolicy>),
                                     CoreUse::whole_only, CoreUse::spread_only);
  const auto preferred = core_use_for(spec.get("preferredCPUBindPolicy", parse_enum<BindPolicy>),
                                      CoreUse::whole_preferred, CoreUse::spread_preferred);
  const auto apart = spec.get("preferredCPUExclusivePolicy", parse_exclusive_policy);

  Rules& rules = reading.rules();
  if (rules.qos != QosClass::dedicated) return;
  rules.apart = apart.value_or(Apart::none);
  if (!rules.cpus.empty()) return;
  if (!reading.options.full_pcpus_only) {
    rules.core_use = required.value_or(preferred.value_or(rules.core_use));
  } else if (required == CoreUse::spread_only) {
    reading.reject(resource_spec, "SpreadByPCPUs cannot be required under full-pcpus-only");
  }
}

}  // namespace qrmd
