#include "host/config/keys.h"

#include "host/config/fields.h"
#include "state/dialects/policy_options.h"

namespace qrmd {
namespace {

Parsed<void> set_policy_options(Config& config, std::string_view list) {
  const auto options = parse_policy_options(list, {});
  if (!options) return failure(options);
  config.settings.static_options = options->placement;
  if (const auto strict = options->strict_cpu_reservation) {
    config.settings.strict_cpu_reservation = *strict;
  }
  return {};
}

std::string show_policy_options(const Config& config) {
  return to_string(
      PolicyOptions{config.settings.static_options, config.settings.strict_cpu_reservation});
}

// A list of an enum's names.
template <auto... Members>
ConfigField names_field() {
  using List = MemberType<Members...>;
  const auto set = [](Config& config, std::string_view text) -> Parsed<void> {
    List& list = member_of<Members...>(config);
    list.clear();
    for (const auto& word : split_list(text)) {
      const auto value = parse_enum<typename List::value_type>(word);
      if (!value) return failure(value);
      list.push_back(*value);
    }
    return {};
  };
  const auto show = [](const Config& config) {
    return fmt::format("{}", fmt::join(member_of<Members...>(config), ","));
  };
  return {set, show, true};
}

// An empty one would stand for the working folder, where nobody looks.
Parsed<std::string> parse_path(std::string_view text) {
  if (trim(text).empty()) return std::unexpected("the path is empty");
  return std::string{trim(text)};
}

Parsed<std::string> parse_cgroup(std::string_view text) {
  const std::filesystem::path path{trim(text)};
  if (path.is_absolute() && path.has_filename() && path == path.lexically_normal()) {
    return path.string();
  }
  return std::unexpected(
      fmt::format("{} is not a cgroup path such as /kubepods/besteffort", quote(text)));
}

// Something is done once in each period, so a very short one would keep a CPU busy.
Parsed<std::chrono::milliseconds> parse_period(std::string_view text) {
  auto period = parse_duration(text);
  if (!period || *period >= std::chrono::milliseconds{100}) return period;
  return std::unexpected(fmt::format("{} is shorter than 100ms", quote(text)));
}

// These describe the machine and how pods are placed on it.
std::vector<ConfigKey> machine_keys() {
  return {
      {"topology", "--topology XML_OR_SYNTHETIC", field<&Config::topology>(),
       "An hwloc XML file or synthetic string, to describe another machine than this one"},
      {"cpu.reserved", "--reserved-cpus LIST", setting<&Settings::reserved_cpus>(),
       "CPUs kept for the operating system and the kubelet, such as 0-1,32-33"},
      {"cpu.system", "", setting<&Settings::system_cpus>(), "CPUs where system pods run"},
      {"cpu.systemExclusive", "", setting<&Settings::system_cpus_exclusive>(),
       "Keep all other pods off the system CPUs"},
      {"cpu.grantIsolated", "", field<&Config::grant_isolated_cpus>(),
       "Let pods have the CPUs that the kernel isolates (isolcpus); otherwise they are reserved"},
      {"cpu.maxRefCount", "", setting<&Settings::max_ref_count>(integer_in(1, 64)),
       "How many pods may own one CPU, from 1 to 64"},
      {"cpu.pinGuaranteed", "", setting<&Settings::pin_guaranteed>(),
       "Give the containers of Guaranteed pods that request whole CPUs their own"},
      {"cpu.policyOptions",
       "",
       {set_policy_options, show_policy_options, true},
       "Options of the kubelet's static CPU policy, by the kubelet's names"},
      {"memory.reserved", "--reserved-memory QUANTITY", setting<&Settings::reserved_memory>(),
       "Memory kept from pods, such as 4Gi, divided among the NUMA nodes"},
      {"numa.topologyPolicy", "", setting<&Settings::topology_policy>(),
       "How well a pod must fit NUMA nodes: none, best-effort, restricted or single-numa-node"},
      {"numa.topologyScope", "", setting<&Settings::topology_scope>(),
       "What the topology policy aligns: container or pod"},
      {"numa.nodeChoice", "", setting<&Settings::node_choice>(),
       "Which nodes NUMA-bound shared pods prefer: spreading, packing or dynamic-packing"},
      {"numa.packingThreshold", "", setting<&Settings::packing_threshold>(number_in(0, 1)),
       "The share of a node's CPUs that dynamic packing leaves free, from 0 to 1"},
      {"reclaimed.numaBinding", "", setting<&Settings::bind_reclaimed>(),
       "Bind a reclaimed pod that asks for numa_binding to one NUMA node"},
      {"reclaimed.confineBestEffort", "", setting<&Settings::confine_best_effort>(),
       "Keep a Koordinator BE pod on the NUMA nodes that its scheduler chose"},
      {"reclaimed.cgroup", "", setting<&Settings::reclaimed_cgroup>(parse_cgroup),
       "The cgroup of reclaimed pods; that of NUMA node 2 has -2 added"},
      {"pods.systemNamespaces", "", setting<&Settings::system_namespaces>(),
       "The namespaces whose pods may be system pods"},
      {"pods.keptLabels", "", setting<&Settings::kept_labels>(),
       "The pod labels that are stored, and shown to an advisor"},
  };
}

// These concern only the running daemon.
std::vector<ConfigKey> daemon_keys() {
  return {
      {"mode", "--mode qrm|nri", field<&Config::mode>(),
       "Who asks for containers' CPUs and memory: a QRM kubelet, or the container runtime over "
       "NRI"},
      {"stateDir", "--state-dir DIR", field<&Config::state_dir>(parse_path),
       "The folder that holds the ledger"},
      {"migrateFrom", "--migrate-from DIR", field<&Config::migrate_from>(),
       "A folder with Katalyst's or the kubelet's state files, whose pods an unused ledger takes "
       "over"},
      {"qrm.pluginDir", "--plugin-dir DIR", field<&Config::plugin_dir>(parse_path),
       "The folder where the kubelet looks for plugins' sockets"},
      {"nri.socket", "--nri-socket FILE", field<&Config::nri_socket>(parse_path),
       "The container runtime's NRI socket"},
      {"kubelet.dir", "--kubelet-dir DIR", field<&Config::kubelet_dir>(),
       "The kubelet's root folder; in qrm mode it is by default the parent of the plugin folder"},
      {"http.address", "--http-address HOST:PORT", field<&Config::http_address>(),
       "Where metrics and health are served"},
      {"dra.domains", "", field<&Config::dra_domains>(),
       "The L3 domains set aside for DRA claims, each named by its lowest CPU, or all"},
      {"dra.cdiDir", "", field<&Config::cdi_dir>(parse_path),
       "The folder where the runtime reads CDI files"},
      {"advisor.dir", "--advisor-dir DIR", field<&Config::advisor_dir>(),
       "The folder of the external advisors' sockets; setting it turns them on"},
      {"advisor.interval", "", field<&Config::advisor_interval>(parse_period),
       "How often the machine is sampled and external advisors are polled"},
      {"advisor.expiry", "", field<&Config::advisor_expiry>(parse_period),
       "How long advice stands after the last that was accepted"},
      {"advisor.margin", "", field<&Config::advisor_margin>(number_in(0, 1)),
       "The share of each NUMA node that the built-in advisor never lends, from 0 to 1"},
      {"kubernetes.kubeconfig", "--kubeconfig FILE", field<&Config::kubeconfig>(),
       "How to reach the API server from outside a pod"},
      {"kubernetes.nodeName", "--node-name NAME", field<&Config::node_name>(),
       "This node's name in the cluster"},
      {"kubernetes.gracePeriod", "",
       field<&Config::kubernetes, &KubernetesSettings::grace_period>(parse_period),
       "How long a pod that the API server does not show keeps its grants"},
      {"kubernetes.reclaimedNames", "",
       names_field<&Config::kubernetes, &KubernetesSettings::reclaimed_names>(),
       "Whose resource names advertise lent capacity: katalyst, koordinator, both, or [] for none"},
      {"kubernetes.reportInterval", "",
       field<&Config::kubernetes, &KubernetesSettings::report_interval>(parse_period),
       "The time between ordinary updates of the node's capacity"},
      {"kubernetes.reportTopology", "",
       field<&Config::kubernetes, &KubernetesSettings::report_topology>(),
       "Publish a NodeResourceTopology where the cluster has that CRD"},
      {"cgroup.root", "--cgroup-root DIR", field<&Config::cgroup_root>(),
       "Where the cgroup file systems are mounted"},
      {"cgroup.writeUnderTopology", "", field<&Config::write_under_topology>(),
       "Write the cgroups under cgroup.root although topology describes another machine"},
      {"cgroup.cpusets", "", field<&Config::cgroups, &CgroupSettings::cpusets>(),
       "Write the CPUs and memory nodes of containers, and repair them"},
      {"cgroup.liftQuotas", "", field<&Config::cgroups, &CgroupSettings::lift_quotas>(),
       "Lift the CFS quota of a container that has its CPUs to itself"},
      {"cgroup.idleClass", "", field<&Config::cgroups, &CgroupSettings::idle_class>(),
       "Put reclaimed pods in the kernel's idle scheduling class"},
      {"cgroup.cpuBudgets", "", field<&Config::cgroups, &CgroupSettings::cpu_budgets>(),
       "Cap the CPU time of each NUMA node's reclaimed pods at its headroom"},
      {"cgroup.memoryBudgets", "", field<&Config::cgroups, &CgroupSettings::memory_budgets>(),
       "Reclaim what each NUMA node's reclaimed pods hold beyond its headroom"},
      {"cgroup.memoryHighDeadline", "",
       field<&Config::cgroups, &CgroupSettings::memory_high_deadline>(parse_period),
       "How long a reclaimed pod over its budget is held by memory.high"},
      {"cgroup.repairInterval", "",
       field<&Config::cgroups, &CgroupSettings::repair_interval>(parse_period),
       "How often every pod's cgroups are read back and repaired"},
      {"pressure.sensor", "", field<&Config::sensor>(),
       "What tells that a protected pod suffers: ebpf, which falls back to psi; psi; or off"},
      {"pressure.cpuWait", "", field<&Config::thresholds, &Thresholds::cpu_wait>(),
       "How long a pod may wait behind reclaimed pods in 100ms before they are throttled"},
      {"pressure.reclaimStall", "", field<&Config::thresholds, &Thresholds::reclaim>(),
       "How long a pod may spend reclaiming memory in 100ms before it counts as a victim"},
      {"pressure.senseUnderTopology", "", field<&Config::sense_under_topology>(),
       "Start the sensor although topology describes another machine; needs the cgroup writer"},
      {"dryRun", "--dry-run", field<&Config::dry_run>(),
       "Decide and report, but write no cgroup, evict no pod and change nothing in the API server"},
  };
}

std::vector<ConfigKey> eviction_keys() {
  using eviction::Options;
  constexpr auto part = &Config::eviction;
  return {
      {"eviction.rules", "", names_field<part, &Options::rules>(),
       "The rules that may evict reclaimed pods, or [] for none"},
      {"eviction.through", "", field<part, &Options::through>(),
       "Who evicts: api for the Eviction API, or katalyst for Katalyst's agent"},
      {"eviction.katalystDir", "", field<part, &Options::katalyst_dir>(parse_path),
       "The folder where Katalyst's agent looks for plugins' sockets"},
      {"eviction.patience", "", field<part, &Options::patience>(parse_period),
       "How long a rule must hold before it evicts, unless it has a time of its own"},
      {"eviction.memoryFloor", "", field<part, &Options::memory_floor>(),
       "The memory that must stay available; 0 scales it to the node"},
      {"eviction.memoryGracePeriod", "", field<part, &Options::memory_grace>(parse_period),
       "The time that a victim has to exit when memory is short, rounded up to seconds"},
      {"eviction.rssThreshold", "", field<part, &Options::rss_threshold>(number_in(1, 1000)),
       "How many times its memory request a pod may hold, from 1 to 1000"},
      {"eviction.longestSuppression", "", field<part, &Options::longest_suppression>(parse_period),
       "How long a pod may be suppressed without a break"},
      {"eviction.maxTolerance", "", field<part, &Options::most_tolerance>(number_in(1, 1000)),
       "The most that reclaimed pods' CPU requests may be of their supply, from 1 to 1000 times"},
      {"eviction.tolerancePatience", "", field<part, &Options::tolerance_patience>(parse_period),
       "How long a pod's suppression tolerance may be exceeded"},
      {"eviction.satisfactionLowerPercent", "",
       field<part, &Options::satisfaction_lower_percent>(integer_in(1, 60)),
       "Evict when reclaimed pods can have only this much of the CPU they request, from 1 to 60"},
      {"eviction.satisfactionUpperPercent", "",
       field<part, &Options::satisfaction_upper_percent>(integer_in(1, 99)),
       "The share that such evictions aim for, from the lower one to 99"},
  };
}

}  // namespace

std::vector<ConfigKey> config_keys(FlagSet set) {
  auto keys = machine_keys();
  if (set == FlagSet::machine) return keys;
  std::ranges::move(daemon_keys(), std::back_inserter(keys));
  std::ranges::move(eviction_keys(), std::back_inserter(keys));
  return keys;
}

}  // namespace qrmd
