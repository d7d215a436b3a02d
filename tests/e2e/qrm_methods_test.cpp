#include "host/qrm/plugin.pb.h"
#include "tests/support/daemon.h"

namespace qrmd::qrm {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

wire::ContainerRequest request(const ManifestPod& pod, Resource resource, std::size_t index = 0) {
  return request_for(pod, pod.containers.at(index), resource);
}

template <class Amounts>
std::map<std::uint64_t, double> by_node(const Amounts& amounts) {
  std::map<std::uint64_t, double> map;
  for (const auto& amount : amounts) map[amount.node()] = amount.resource_value();
  return map;
}

class Qrm : public DaemonTest {
 protected:
  wire::ContainerHints hints(Resource resource, const wire::ContainerRequest& asked) {
    return must(kubelet->call<wire::ContainerHints>(resource, "GetTopologyHints", asked));
  }
  wire::ContainerAllocation allocate(Resource resource, const wire::ContainerRequest& asked) {
    return must(kubelet->call<wire::ContainerAllocation>(resource, "Allocate", asked));
  }
  wire::Allocation allocation(Resource resource, const wire::ContainerRequest& asked) {
    return allocate(resource, asked).allocation_result().by_resource().at(0).value();
  }
  wire::UsageReply usage(Resource resource, const std::string& pod, const std::string& container) {
    wire::UsageRequest asked;
    asked.set_pod_uid(pod);
    asked.set_container_name(container);
    return must(kubelet->call<wire::UsageReply>(resource, "GetTopologyAwareResources", asked));
  }
};

TEST_F(Qrm, ABoundPodGetsCpusAndMemoryOnTheHintedNode) {
  const auto pod = TestPod{"db", "dedicated", 4, gib(2)}.bound();
  for (const auto& [resource, property, result, quantity] :
       {std::tuple{Resource::cpu, "CpusetCpus", "4-5,12-13", 4.0},
        std::tuple{Resource::memory, "CpusetMems", "2", 2147483648.0}}) {
    auto asked = request(pod, resource);
    EXPECT_EQ(hints(resource, asked).resource_hints().at(0).key(), to_string(resource));
    asked.mutable_hint()->add_nodes(2);
    const auto reply = allocate(resource, asked);
    EXPECT_EQ(reply.pod_uid(), "db");
    EXPECT_EQ(reply.container_name(), "main");
    const auto& entry = reply.allocation_result().by_resource().at(0);
    EXPECT_EQ(entry.key(), to_string(resource));
    EXPECT_EQ(entry.value().oci_property_name(), property);
    EXPECT_EQ(entry.value().allocation_result(), result);
    EXPECT_EQ(entry.value().allocated_quantity(), quantity);
    EXPECT_TRUE(entry.value().is_scalar_resource());
    EXPECT_FALSE(entry.value().is_node_resource());
    EXPECT_THAT(entry.value().resource_hints().hints().at(0).nodes(), ElementsAre(2));
  }
}

TEST_F(Qrm, NoPreferenceIsSaidByLeavingTheKeyOut) {
  for (const Resource resource : resources) {
    EXPECT_EQ(hints(resource, request(TestPod{"web", "shared", 1}, resource)).resource_hints_size(),
              0);
  }
}

TEST_F(Qrm, ReplaysAndReconcilesRepeatTheWholeEntry) {
  for (const TestPod& pod :
       {TestPod{"db", "dedicated", 2}.bound(), TestPod{"job", "reclaimed", 1}.bound(),
        TestPod{"ai", "dedicated", 4}.annotated("qrmd.io/l3-domains", "1")}) {
    for (const Resource resource : resources) {
      auto asked = request(pod, resource);
      asked.mutable_hint()->add_nodes(1);
      const auto first = allocate(resource, asked).allocation_result().SerializeAsString();
      asked.clear_hint();
      EXPECT_EQ(allocate(resource, asked).allocation_result().SerializeAsString(), first);
      const auto all = must(
          kubelet->call<wire::NodeAllocations>(resource, "GetResourcesAllocation", wire::Empty{}));
      EXPECT_EQ(all.by_uid().at(0).value().by_name().at(0).value().SerializeAsString(), first);
    }
    must(kubelet->remove(pod.description.uid));
  }
}

TEST_F(Qrm, ABoundReclaimedPodIsToldItsNodeAndCgroupByBothSockets) {
  for (const Resource resource : resources) {
    auto asked = request(TestPod{"job", "reclaimed", 1}.bound(), resource);
    asked.mutable_hint()->add_nodes(3);
    EXPECT_EQ(allocation(resource, asked).annotations_size(), 2);
  }
  EXPECT_THAT(now("job").annotations,
              UnorderedElementsAre(Pair("qrm.katalyst.kubewharf.io/numa_bind_result", "3"),
                                   Pair("qrmd.io/cgroup-path", "/kubepods/besteffort-3")));
}

TEST_F(Qrm, AClaimNamesItsL3DomainsAndClosesThem) {
  admit(TestPod{"web", "shared", 1});
  const auto pod = TestPod{"ai", "dedicated", 8}.annotated("qrmd.io/l3-domains", "2");
  auto asked = request(pod, Resource::cpu);
  for (const int node : {2, 3}) asked.mutable_hint()->add_nodes(node);
  allocate(Resource::cpu, asked);
  const auto given = now("ai");
  EXPECT_EQ(given.cpus, cpu_list("4-7,12-15"));
  EXPECT_THAT(given.envs, ElementsAre(Pair("QRMD_L3_DOMAINS", "4=4-5,12-13;6=6-7,14-15")));
  EXPECT_EQ(given.annotations.at("qrmd.io/l3-domain-cpus"), given.envs.at("QRMD_L3_DOMAINS"));
  EXPECT_FALSE(now("web").cpus.meets(given.cpus));
}

TEST_F(Qrm, TheQuantityIsTheSizeOfTheCpusetAndAtLeastTheRequest) {
  const auto quantity = [&](const TestPod& pod) {
    return allocation(Resource::cpu, request(pod, Resource::cpu)).allocated_quantity();
  };
  EXPECT_EQ(quantity({"web", "shared", 1.5}), 14);
  EXPECT_EQ(quantity({"job", "reclaimed", 4}), 4000);
}

TEST_F(Qrm, AReclaimedPodsCpuIsReadInTheUnitThatItsClientMeant) {
  const auto millicores = [&](const std::string& key, double amount, const std::string& native) {
    auto asked = request(TestPod{"job", "reclaimed", 1}, Resource::cpu);
    asked.mutable_resource_requests(0)->set_key(key);
    asked.mutable_resource_requests(0)->set_value(amount);
    asked.set_native_qos_class(native);
    const double quantity = allocation(Resource::cpu, asked).allocated_quantity();
    must(kubelet->remove({"job"}));
    return quantity;
  };
  EXPECT_EQ(millicores("cpu", 2, ""), 2000);
  EXPECT_EQ(millicores("cpu", 4000, ""), 4000) << "more than the machine has";
  EXPECT_EQ(millicores("cpu", 15, "BestEffort"), 15) << "renamed by an ORM";
  EXPECT_EQ(millicores("example.com/spare-cpu", 500, ""), 500);
}

TEST_F(Qrm, TheMemorySocketTakesHugePagesBesideMemory) {
  auto pod = TestPod{"db", "dedicated", 2}.bound();
  pod.resource_lists["main"]["hugepages-2Mi"] = 1 << 30;
  const auto refusal = kubelet->admit(pod).error();
  EXPECT_EQ(refusal.code, rpc::Code::resource_exhausted) << "this machine has none";
  EXPECT_THAT(refusal.message, testing::HasSubstr("2Mi"));
}

TEST_F(Qrm, TheNativeClassPinsAPlainGuaranteedPod) {
  TestPod pod{"plain", "shared", 2};
  pod.description.annotations.clear();
  pod.description.qos = KubernetesQos::guaranteed;
  EXPECT_EQ(admit(pod).cpus.size(), 2U);
}

TEST_F(Qrm, InitAndEphemeralContainersGetNothing) {
  for (const auto type : {wire::INIT, wire::EPHEMERAL}) {
    auto asked = request(TestPod{"db", "dedicated", 2}.bound(), Resource::cpu);
    asked.set_container_type(type);
    EXPECT_EQ(hints(Resource::cpu, asked).resource_hints_size(), 0);
    EXPECT_FALSE(allocate(Resource::cpu, asked).has_allocation_result());
  }
  EXPECT_EQ(metric(R"(qrmd_pods{qos="dedicated"})"), 0);
}

TEST_F(Qrm, ASidecarThatComesFirstJoinsItsMainContainerLater) {
  const auto pod = TestPod{"db", "dedicated", 2}.bound().with({"proxy", Role::sidecar, 1}, 0, {});
  EXPECT_FALSE(allocate(Resource::cpu, request(pod, Resource::cpu, 1)).has_allocation_result());
  const auto given = must(kubelet->admit(pod));
  EXPECT_EQ(given.at("proxy"), given.at("main"));
}

TEST_F(Qrm, PodLevelCallsPlaceTheWholePod) {
  wire::PodRequest whole;
  whole.set_pod_uid("db");
  whole.set_pod_namespace("default");
  whole.set_pod_name("db");
  const auto pod = TestPod{"db", "dedicated", 4}.bound();
  *whole.mutable_annotations() = request(pod, Resource::cpu).annotations();
  for (const auto& [resource, result] :
       {std::pair{Resource::cpu, "6-7,14-15"}, std::pair{Resource::memory, "3"}}) {
    *whole.mutable_resource_requests() = request(pod, resource).resource_requests();
    const auto offered =
        must(kubelet->call<wire::PodHints>(resource, "GetPodTopologyHints", whole));
    EXPECT_GT(offered.resource_hints().at(0).value().hints_size(), 0);
    whole.mutable_hint()->add_nodes(3);
    const auto given = must(kubelet->call<wire::PodAllocation>(resource, "AllocateForPod", whole));
    EXPECT_EQ(given.allocation_result().by_resource().at(0).value().allocation_result(), result);
  }
  EXPECT_EQ(admit(TestPod{"db", "dedicated", 3}.bound()).cpus, cpu_list("6-7,14-15"));
}

TEST_F(Qrm, AResizeKeepsThePodsCpusAndOneThatFailsChangesNothing) {
  must(kubelet->admit(TestPod{"filler", "dedicated", 2}.bound()));
  const auto small = admit(TestPod{"db", "dedicated", 2}.bound());
  const auto grown = must(kubelet->resize(TestPod{"db", "dedicated", 4}.bound())).at("main");
  EXPECT_EQ(grown.cpus.size(), 4U);
  EXPECT_TRUE(grown.cpus.contains(small.cpus));

  EXPECT_EQ(kubelet->resize(TestPod{"db", "dedicated", 15}.bound()).error().code,
            rpc::Code::resource_exhausted);
  EXPECT_EQ(now("db"), grown);
  EXPECT_EQ(admit(TestPod{"db", "dedicated", 2}.bound()), grown) << "it is not marked as a resize";
  EXPECT_EQ(must(kubelet->resize(TestPod{"db", "dedicated", 2}.bound())).at("main"), small);
}

TEST_F(Qrm, RemovalOnEitherSocketDropsTheWholePodAndMayBeRepeated) {
  wire::RemovePodRequest removal;
  removal.set_pod_uid("db");
  for (const Resource resource : resources) {
    admit(TestPod{"db", "dedicated", 2}.bound());
    must(kubelet->call<wire::Empty>(resource, "RemovePod", removal));
    EXPECT_THAT(node(), IsEmpty());
  }
  EXPECT_TRUE(kubelet->remove({"db"}));
  EXPECT_TRUE(kubelet->remove({"never-seen"}));
}

TEST_F(Qrm, UsageCountsAPodsGrantOnceAndNeverFails) {
  const auto given =
      admit(TestPod{"db", "dedicated", 2, gib(1)}.bound().with({"proxy", Role::sidecar, 1}, 0, {}));
  for (const auto& [resource, amount] :
       {std::pair{Resource::cpu, 2.0}, std::pair{Resource::memory, 1073741824.0}}) {
    const auto reply = usage(resource, "db", "main");
    EXPECT_EQ(reply.pod_namespace(), "default");
    const auto& main = reply.container().by_resource().at(0).value();
    EXPECT_EQ(main.aggregated_quantity(), amount);
    EXPECT_THAT(by_node(main.original_by_node()),
                ElementsAre(Pair(format_as(given.mems.front()), amount)));

    const auto sidecar = usage(resource, "db", "proxy");
    EXPECT_EQ(sidecar.container().by_resource().at(0).value().aggregated_quantity(), 0);
    EXPECT_EQ(usage(resource, "db", "unknown").container().by_resource_size(), 0);
    EXPECT_EQ(usage(resource, "", "").container().by_resource_size(), 0);
  }
}

TEST_F(Qrm, AllocatableLeavesOutWhatIsReservedAndTheNodesCapacityAlone) {
  const auto report = [&](Resource resource) {
    const auto reply = must(kubelet->call<wire::AllocatableReply>(
        resource, "GetTopologyAwareAllocatableResources", wire::Empty{}));
    return reply.by_resource().at(0).value();
  };
  const auto cpu = report(Resource::cpu);
  EXPECT_FALSE(cpu.is_node_resource());
  EXPECT_EQ(cpu.capacity(), 16);
  EXPECT_EQ(cpu.allocatable(), 14);
  EXPECT_THAT(by_node(cpu.allocatable_by_node()),
              ElementsAre(Pair(0, 2), Pair(1, 4), Pair(2, 4), Pair(3, 4)));
  EXPECT_EQ(report(Resource::memory).capacity(), gib(32).value);
}

TEST_F(Qrm, PreStartSucceedsAndDeviceMethodsAreUnimplemented) {
  EXPECT_TRUE(kubelet->call<wire::Empty>(Resource::cpu, "PreStartContainer", wire::Empty{}));
  EXPECT_EQ(kubelet->call<wire::Empty>(Resource::cpu, "AllocateAssociatedDevice", wire::Empty{})
                .error()
                .code,
            rpc::Code::unimplemented);
}

}  // namespace
}  // namespace qrmd::qrm
