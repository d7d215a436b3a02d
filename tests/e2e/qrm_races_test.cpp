#include <future>

#include "host/qrm/plugin.pb.h"
#include "tests/support/daemon.h"

namespace qrmd::qrm {
namespace {

class QrmRace : public DaemonTest {
 protected:
  QrmRace() { flags["--topology"] = large_machine; }

  auto allocate_in_background(const ManifestPod& pod, Resource resource, int numa_node) {
    auto request = request_for(pod, pod.containers[0], resource);
    request.mutable_hint()->add_nodes(numa_node);
    return std::async(std::launch::async, [this, resource, request] {
      return kubelet->call<wire::Empty>(resource, "Allocate", request);
    });
  }

  void expect_no_cpu_given_twice() {
    CpuSet taken;
    for (const auto& [uid, containers] : node()) {
      EXPECT_FALSE(taken.meets(containers.at("main").cpus)) << uid;
      taken |= containers.at("main").cpus;
    }
  }
};

TEST_F(QrmRace, CpuAndMemoryAskedAtOnceBothLand) {
  const Topology topology = must(Topology::load(large_machine));
  for (int round = 0; round < 40; ++round) {
    const auto pod = TestPod{fmt::format("pod-{}", round), "dedicated", 2}.bound();
    auto cpu = allocate_in_background(pod, Resource::cpu, round % 8);
    auto memory = allocate_in_background(pod, Resource::memory, round % 8);
    must(cpu.get());
    must(memory.get());
    const auto given = now(pod.description.name);
    EXPECT_EQ(given.cpus.size(), 2U);
    EXPECT_EQ(topology.nodes_of(given.cpus), given.mems);
  }
  expect_no_cpu_given_twice();
}

TEST_F(QrmRace, RemovalDuringAllocationLeavesTheWholeGrantOrNone) {
  const auto pod = TestPod{"db", "dedicated", 4}.bound();
  wire::RemovePodRequest removal;
  removal.set_pod_uid("db");
  for (int round = 0; round < 60; ++round) {
    auto cpu = allocate_in_background(pod, Resource::cpu, round % 8);
    must(kubelet->call<wire::Empty>(resources.at(round % 2), "RemovePod", removal));
    must(cpu.get());
    for (const auto& [uid, containers] : node()) EXPECT_EQ(containers.at("main").cpus.size(), 4U);
    must(kubelet->remove({"db"}));
  }
  start();
  EXPECT_EQ(admit(TestPod{"web", "shared", 1}).cpus.size(), 382U) << "every CPU is free again";
}

}  // namespace
}  // namespace qrmd::qrm
