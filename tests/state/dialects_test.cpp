#include "state/dialects/dialects.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

constexpr auto level = "katalyst.kubewharf.io/qos_level";
constexpr auto cpu_enhancement = "katalyst.kubewharf.io/cpu_enhancement";
constexpr auto memory_enhancement = "katalyst.kubewharf.io/memory_enhancement";
constexpr auto aggregated = "pod.kubernetes.io/pod-aggregated-requests";
constexpr auto spec = "scheduling.koordinator.sh/resource-spec";
constexpr auto status = "scheduling.koordinator.sh/resource-status";
constexpr auto extended = "node.koordinator.sh/extended-resource-spec";
constexpr auto options = "qrmd.io/cpu-policy-options";
constexpr auto l3_domains = "qrmd.io/l3-domains";

constexpr auto bound = R"({"numa_binding":"true"})";
constexpr auto exclusive = R"({"numa_binding":"true","numa_exclusive":"true"})";
constexpr auto cpu_on_node_1 =
    R"({"numaNodeResources":[{"node":1,"resources":{"cpu":"2"}},{"node":2,"resources":{"memory":"1Gi"}}]})";
constexpr auto memory_on_node_1 =
    R"({"numaNodeResources":[{"node":1,"resources":{"cpu":"0","memory":"1Gi"}}]})";

PodDescription katalyst(const std::string& qos, const std::string& memory = "",
                        const std::string& cpu = "") {
  return {.annotations = {
              {level, qos + "_cores"}, {memory_enhancement, memory}, {cpu_enhancement, cpu}}};
}
PodDescription koordinator(const std::string& qos, StringMap annotations = {}) {
  return {.labels = {{"koordinator.sh/qosClass", qos}}, .annotations = std::move(annotations)};
}
PodDescription guaranteed(StringMap annotations = {}) {
  return {.annotations = std::move(annotations), .qos = KubernetesQos::guaranteed};
}
PodDescription with(PodDescription pod, const std::string& name, const std::string& value) {
  pod.annotations[name] = value;
  return pod;
}
PodDescription in_kube_system(PodDescription pod) {
  pod.name_space = "kube-system";
  return pod;
}

Result<PodIntent> read(const PodDescription& pod, const Settings& settings = {}) {
  static const Topology topology = must(Topology::load(sixteen_cpus));
  return read_intent(pod, *must(Machine::make(topology, settings)));
}

// The rules in words, without what is as by default.
std::string words(const Rules& rules) {
  std::string text{to_string(rules.qos)};
  const auto add = [&]<class T>(std::string_view name, T Rules::* member) {
    if (rules.*member != Rules{}.*member) text += fmt::format(" {}{}", name, rules.*member);
  };
  add("", &Rules::binding);
  add("by-", &Rules::ownership);
  add("pool=", &Rules::pool);
  add("shares=", &Rules::shares_node);
  add("confined=", &Rules::confined_to);
  add("nodes=", &Rules::nodes);
  add("count=", &Rules::node_count);
  add("cpus=", &Rules::cpus);
  add("l3s=", &Rules::l3_domains);
  add("whole=", &Rules::whole_cpus_only);
  add("lends=", &Rules::lends_cpus);
  add("", &Rules::core_use);
  add("even=", &Rules::even_nodes);
  add("sockets=", &Rules::fewest_sockets);
  add("apart=", &Rules::apart);
  add("", &Rules::topology_policy);
  add("scope=", &Rules::topology_scope);
  return text;
}

using Table = std::vector<std::pair<PodDescription, std::string>>;

void expect_rules(const Table& table, const Settings& settings = {}) {
  for (const auto& [pod, expected] : table) {
    const auto intent = read(pod, settings);
    EXPECT_EQ(intent ? words(intent->rules) : intent.error().message, expected)
        << testing::PrintToString(pod.labels) << testing::PrintToString(pod.annotations);
  }
}

void expect_refusals(const Table& table, const Settings& settings = {}) {
  for (const auto& [pod, expected] : table) {
    const auto intent = read(pod, settings);
    ASSERT_FALSE(intent) << expected;
    EXPECT_EQ(intent.error().cause, Cause::invalid);
    EXPECT_THAT(intent.error().message, HasSubstr(expected));
  }
}

TEST(Dialects, KatalystGoesBeforeKoordinatorBeforeKubernetes) {
  auto best_effort = koordinator("BE");
  best_effort.qos = KubernetesQos::guaranteed;
  expect_rules({
      {{}, "shared"},
      {best_effort, "reclaimed"},
      {with(best_effort, level, "dedicated_cores"), "dedicated local"},
      {with(guaranteed(), memory_enhancement, ""), "shared"},
      {with(katalyst("shared"), status, R"({"cpuset":"2-3"})"), "shared"},
      {{.labels = {{level, "dedicated_cores"}}}, "shared"},
  });
}

TEST(Dialects, KeepOnlyTheLabelsThatAreAskedFor) {
  const auto intent = read({.labels = {{"app", "web"}, {"team", "a"}}, .priority = 7},
                           {.kept_labels = {"app", "x"}});
  EXPECT_EQ(intent->traits, (Traits{.priority = 7, .labels = {{"app", "web"}}}));
}

TEST(Katalyst, LevelsAndBindings) {
  expect_rules({
      {katalyst("shared", bound), "shared node"},
      {katalyst("shared", exclusive), "shared node"},
      {katalyst("reclaimed", bound), "reclaimed node"},
      {katalyst("dedicated", bound), "dedicated node"},
      {katalyst("dedicated", exclusive), "dedicated exclusive"},
      {katalyst("dedicated", R"({"numa_exclusive":"true"})"), "dedicated local"},
      {in_kube_system(katalyst("system", bound)), "system node"},
      {katalyst("system", bound, R"({"cpuset_pool":"reserve"})"), "shared"},
  });
  expect_rules({{katalyst("reclaimed", bound), "reclaimed"}}, {.bind_reclaimed = false});
}

TEST(Katalyst, CpuEnhancements) {
  const auto* const two_nodes = R"({"katalyst.kubewharf.io/numa_number":"2"})";
  expect_rules({
      {katalyst("dedicated", bound, two_nodes), "dedicated node count=2"},
      {katalyst("shared", bound, two_nodes), "shared node"},
      {katalyst("dedicated", bound, R"({"katalyst.kubewharf.io/numa_ids":"1,3","numa_number":1})"),
       "dedicated node nodes=1,3"},
      {katalyst("dedicated", bound,
                R"({"align_by_socket":"true","distribute_evenly_across_numa":"true",
                    "full_pcpus_pairing":"true"})"),
       "dedicated node whole-but-one even=required sockets=required"},
      {katalyst("shared", "", R"({"cpuset_pool":"api","numa_share":"false"})"),
       "shared pool=api shares=false"},
      {katalyst("shared", "", R"({"cpuset_pool":"share"})"), "shared"},
      {katalyst("reclaimed", "", R"({"cpuset_pool":"api"})"), "reclaimed"},
      {in_kube_system(katalyst("system", "", R"({"cpuset_pool":"share"})")), "system pool=share"},
  });
}

TEST(Katalyst, ReadsValuesAsTheyAreMeant) {
  expect_rules({
      {katalyst("Dedicated", R"( {"numa_binding": true, "NUMA_Exclusive": "True"} )"),
       "dedicated exclusive"},
      {katalyst("dedicated", R"({"numa_binding":null})", R"({"numa_number":2,"numa_ids":""})"),
       "dedicated local count=2"},
      {katalyst("shared", R"({"numa_binding":"FALSE"})", bound), "shared"},
  });
}

TEST(Katalyst, ShowsAnAdvisorWhatWasGranted) {
  const auto pod = katalyst("reclaimed", R"({"numa_binding":"TRUE","numa_exclusive":true,"x":[1]})",
                            R"({"suppression_tolerance_rate":1.5})");
  EXPECT_EQ(read(pod)->traits, (Traits{.suppression_tolerance = 1.5,
                                       .enhancements = {{"numa_binding", "true"},
                                                        {"suppression_tolerance_rate", "1.5"},
                                                        {"x", "[1]"}}}));
}

TEST(Katalyst, PassesValuesOnUnderTheirUsualKeys) {
  const auto pod =
      katalyst("shared", R"({"RSS_Overuse_Threshold":2})", R"({"CPU_burst_policy":"static"})");
  EXPECT_THAT(read(pod)->traits.enhancements, AllOf(Contains(Pair("cpu_burst_policy", "static")),
                                                    Contains(Pair("rss_overuse_threshold", "2"))));
}

TEST(Katalyst, NamesWhatIsWrong) {
  expect_refusals({
      {katalyst("gold"), R"(qos_level: "gold_cores" is not one of dedicated_cores)"},
      {katalyst("shared", "{numa_binding: true}"), "memory_enhancement: \"{numa_binding: true}\""},
      {katalyst("shared", "[]"), "is not a valid JSON object"},
      {katalyst("shared", R"({"numa_binding":"yes"})"), R"("numa_binding": "yes" is neither)"},
      {katalyst("shared", R"({"oom_priority":"high"})"), "oom_priority"},
      {katalyst("shared", std::string(5000, ' ')), "the limit is 4096"},
      {katalyst("shared", R"({"a":)" + std::string(16, '[') + std::string(16, ']') + "}"), "nests"},
      {katalyst("dedicated", bound, R"({"numa_ids":"3-4"})"), "this machine has 0-3, and not 4"},
      {katalyst("dedicated", bound, R"({"numa_number":5})"), "from 0 to 4"},
      {katalyst("dedicated", exclusive, R"({"full_pcpus_pairing":true})"), "cannot go with"},
      {katalyst("reclaimed", "", R"({"suppression_tolerance_rate":"NaN"})"), "is not a number"},
      {katalyst("shared", "", R"({"cpuset_pool":"reserve"})"), "kept for the node"},
      {katalyst("shared", "", R"({"cpuset_pool":"share-NUMA0"})"), "kept for the node"},
      {katalyst("shared", "", R"({"cpuset_pool":"../x"})"), "is not a name"},
  });
}

TEST(Kubernetes, OnlyGuaranteedPodsArePinned) {
  expect_rules({{guaranteed(), "dedicated local by-container"},
                {{.qos = KubernetesQos::burstable}, "shared"},
                {{.qos = KubernetesQos::best_effort}, "shared"}});
  expect_rules({{guaranteed(), "shared"}}, {.pin_guaranteed = false});
}

TEST(Kubernetes, APodOverridesTheNodesOptionsOneByOne) {
  const Settings node{.static_options = {.full_pcpus_only = true},
                      .topology_policy = TopologyPolicy::restricted};
  const std::string pinned = "dedicated local by-container ";
  expect_rules(
      {
          {guaranteed(), pinned + "whole-only restricted"},
          {guaranteed({{options, "align-by-socket, distribute-cpus-across-numa=True"}}),
           pinned + "whole-only even=preferred sockets=preferred restricted"},
          {guaranteed({{options, "full-pcpus-only=false,distribute-cpus-across-cores"}}),
           pinned + "spread-preferred restricted"},
          {guaranteed({{options, "prefer-closest-numa-nodes,prefer-align-cpus-by-uncorecache"},
                       {"qrmd.io/topology-policy", "none"},
                       {"qrmd.io/topology-scope", "Pod"}}),
           pinned + "whole-only none scope=pod"},
          {katalyst("dedicated"), "dedicated local restricted"},
          {with(katalyst("dedicated"), options, "full-pcpus-only"),
           "dedicated local whole-only restricted"},
      },
      node);
  expect_refusals({{guaranteed({{options, "distribute-cpus-across-cores"}}),
                    "distribute-cpus-across-cores cannot go with full-pcpus-only"}},
                  node);
}

TEST(Kubernetes, NamesWhatIsWrong) {
  expect_refusals({
      {guaranteed({{options, "full-cpus-only"}}), "the nearest is full-pcpus-only"},
      {guaranteed({{options, "full-pcpus-only=1"}}), "neither true nor false"},
      {guaranteed({{options, "strict-cpu-reservation"}}), "only for the whole node"},
      {guaranteed({{options, "distribute-cpus-across-numa,prefer-align-cpus-by-uncorecache"}}),
       "cannot go with"},
      {guaranteed({{options, "align-by-socket"}, {"qrmd.io/topology-policy", "single-numa-node"}}),
       "cannot go with the topology policy"},
  });
}

TEST(OwnAnnotations, AnL3ClaimMakesAnyPodDedicated) {
  expect_rules({
      {{.annotations = {{l3_domains, "2"}}}, "dedicated local l3s=2"},
      {guaranteed({{l3_domains, "0"}}), "dedicated local by-container"},
      {koordinator("LSR", {{l3_domains, "1"}}), "dedicated local l3s=1"},
      {with(katalyst("shared", bound, R"({"cpuset_pool":"a"})"), l3_domains, "1"),
       "dedicated local l3s=1"},
      {guaranteed({{l3_domains, "1"}, {options, "distribute-cpus-across-cores"}}),
       "dedicated local l3s=1 spread-preferred"},
      {{.annotations = {{"qrmd.io/cgroup-path", "/x"}, {"qrmd.io/l3-domain-cpus", "0"}}}, "shared"},
  });
  expect_rules({{guaranteed({{l3_domains, "1"}}), "dedicated local l3s=1"}},
               {.static_options = {.distribute_across_cores = true}});
}

TEST(OwnAnnotations, NameWhatIsWrong) {
  expect_refusals({
      {guaranteed({{"qrmd.io/l3-domain", "1"}}), "the nearest is qrmd.io/l3-domains"},
      {guaranteed({{l3_domains, "-1"}}), "is not a whole number"},
      {guaranteed({{l3_domains, "1.5"}}), "is not a whole number"},
      {koordinator("BE", {{l3_domains, "1"}}), "a reclaimed pod cannot"},
      {with(in_kube_system(katalyst("system")), l3_domains, "1"), "a system pod cannot"},
      {with(katalyst("dedicated", exclusive), l3_domains, "1"), "numa_exclusive"},
      {guaranteed({{l3_domains, "1"}, {status, R"({"cpuset":"2"})"}}), "exact cpuset"},
  });
}

TEST(Koordinator, Classes) {
  expect_rules({
      {koordinator("LSE"), "dedicated local whole=true whole-preferred"},
      {koordinator("LSR"), "dedicated local whole=true lends=true whole-preferred"},
      {koordinator("LS"), "shared"},
      {koordinator("BE"), "reclaimed"},
      {koordinator("gold"), "shared"},
      {in_kube_system(koordinator("SYSTEM")), "shared"},
  });
  expect_rules(
      {{in_kube_system(koordinator("SYSTEM")), "system"},
       {koordinator("SYSTEM"), "shared"},
       {in_kube_system(koordinator("SYSTEM", {{status, cpu_on_node_1}})), "shared confined=1-2"},
       {in_kube_system(koordinator("SYSTEM", {{status, memory_on_node_1}})), "system"}},
      {.system_cpus = cpu_list("0")});
}

TEST(Koordinator, BindAndExclusivePolicies) {
  const auto lse = [](const std::string& json) { return koordinator("LSE", {{spec, json}}); };
  const std::string pinned = "dedicated local whole=true ";
  const auto required_spread = lse(R"({"requiredCPUBindPolicy":"SpreadByPCPUs"})");
  const auto preferred_spread = lse(R"({"preferredCPUBindPolicy":"SpreadByPCPUs"})");
  expect_rules({
      {required_spread, pinned + "spread-only"},
      {preferred_spread, pinned + "spread-preferred"},
      {lse(R"({"requiredCPUBindPolicy":"FullPCPUs","preferredCPUBindPolicy":"SpreadByPCPUs"})"),
       pinned + "whole-only"},
      {lse(R"({"preferredCPUBindPolicy":"ConstrainedBurst","preferredCPUExclusivePolicy":"PCPULevel"})"),
       pinned + "whole-preferred apart=core"},
      {guaranteed({{spec, R"({"preferredCPUBindPolicy":"Default",
                              "preferredCPUExclusivePolicy":"NUMANodeLevel"})"}}),
       "dedicated local by-container whole-preferred apart=node"},
      {koordinator("LS", {{spec, R"({"requiredCPUBindPolicy":"FullPCPUs"})"}}), "shared"},
      {koordinator("LS", {{"scheduling.koordinator.sh/numa-topology-spec",
                           R"({"numaTopologyPolicy":"SingleNUMANode"})"}}),
       "shared single-numa-node"},
  });
  const Settings whole_cores{.static_options = {.full_pcpus_only = true}};
  expect_rules({{preferred_spread, pinned + "whole-only"}}, whole_cores);
  expect_refusals({{required_spread, "under full-pcpus-only"}}, whole_cores);
}

TEST(Koordinator, TheSchedulersChoice) {
  const auto* const cpuset = R"({"cpuset":"2-5"})";
  expect_rules({
      {koordinator("LSE", {{status, cpuset}}), "dedicated local cpus=2-5"},
      {koordinator("BE", {{status, cpuset}}), "dedicated local cpus=2-5 lends=true"},
      {guaranteed({{status, cpuset}}), "dedicated local cpus=2-5 lends=true"},
      {koordinator("LS", {{status, cpu_on_node_1}}), "shared confined=1-2"},
      {koordinator("LSR", {{status, cpu_on_node_1}}), "shared confined=1-2"},
      {koordinator("LS", {{status, memory_on_node_1}}), "shared"},
      {koordinator("LS",
                   {{status, R"({"cpuset":"","numaNodeResources":[{"resources":{"cpu":1}}]})"}}),
       "shared confined=0"},
      {koordinator("BE", {{status, cpu_on_node_1}}), "reclaimed"},
  });
  expect_rules({{koordinator("BE", {{status, R"({"numaNodeResources":[
                    {"node":3,"resources":{"kubernetes.io/batch-cpu":"500"}}]})"}}),
                 "reclaimed confined=3"}},
               {.confine_best_effort = true});
}

TEST(Koordinator, NamesWhatIsWrong) {
  expect_refusals({
      {koordinator("LS", {{status, "{"}}), "resource-status"},
      {koordinator("LSR", {{status, R"({"cpuset":"14-17"})"}}), "and not 16-17"},
      {koordinator("LS", {{status, R"({"numaNodeResources":[{"node":9,"resources":{"cpu":1}}]})"}}),
       "and not 9"},
      {koordinator("LS", {{status, R"({"numaNodeResources":3})"}}), "not a valid JSON array"},
      {koordinator("LSR", {{spec, R"({"requiredCPUBindPolicy":"Whole"})"}}), "FullPCPUs"},
      {koordinator("LS", {{status, std::string(70'000, '{')}}), "the limit is 65536"},
  });
}

TEST(PodTotals, ComeFromEitherAnnotation) {
  const auto pod = koordinator("BE", {{extended, R"({"containers":{
      "a":{"requests":{"kubernetes.io/batch-cpu":"1k"},"limits":{"kubernetes.io/batch-memory":"1Gi"}},
      "b":{"requests":{"kubernetes.io/batch-cpu":500}}}})"}});
  EXPECT_EQ(read(pod)->total, (Requests{MilliCpu{1500}, {{ordinary_pages, gib(1)}}}));
  EXPECT_EQ(
      read(with(pod, aggregated, R"({"cpu":"2500m","hugepages-2Mi":"4Mi","x.io/gpu":1})"))->total,
      (Requests{MilliCpu{2500}, {{ordinary_pages, gib(1)}, {mib(2), mib(4)}}}));
  EXPECT_THAT(read(with(pod, aggregated, R"({"cpu":"-1"})")).error().message,
              AllOf(HasSubstr(aggregated), HasSubstr("negative")));
}

TEST(ResourceNames, ANativeAmountWinsInEitherOrder) {
  using List = std::vector<std::pair<std::string, double>>;
  const auto* const lent = "resource.katalyst.kubewharf.io/reclaimed_millicpu";
  for (const auto& [list, millis] : std::vector<std::pair<List, int>>{
           {{{"cpu", 2}, {lent, 500}}, 2000},
           {{{lent, 500}, {"cpu", 2}}, 2000},
           {{{lent, 500}, {"cpu", 0}}, 500},
           {{{"cpu", 0}, {"kubernetes.io/mid-cpu", 70}}, 70},
       }) {
    Requests requests;
    for (const auto& [name, amount] : list) {
      EXPECT_EQ(read_request(name, amount, requests).value(), Resource::cpu);
    }
    EXPECT_EQ(requests.cpu, MilliCpu{millis});
  }
}

TEST(ResourceNames, BadOrForeignOnesChangeNothing) {
  Requests requests;
  EXPECT_EQ(read_request("nvidia.com/gpu", 1, requests).value(), std::nullopt);
  EXPECT_THAT(read_request("memory", std::nan(""), requests).error().message, HasSubstr("memory"));
  EXPECT_THAT(read_request("hugepages-0", 1, requests).error().message, HasSubstr("page size"));
  EXPECT_EQ(requests, Requests{});
}

}  // namespace
}  // namespace qrmd
