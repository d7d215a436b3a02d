#include "state/topology.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Topology, OfThisMachineHasEveryOnlineCpu) {
  const auto topology = must(Topology::load(""));
  EXPECT_EQ(topology.cpus().size(), sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_GT(topology.node(topology.home_nodes().front()).memory.at(ordinary_pages), mib(64));
}

TEST(Topology, FromASyntheticString) {
  const auto topology = must(Topology::load(sixteen_cpus));
  EXPECT_EQ(topology.node(NumaId{1}).cpus, cpu_list("2-3,10-11"));
  EXPECT_THAT(topology.siblings(CpuId{10}), ElementsAre(CpuId{2}, CpuId{10}));
  EXPECT_EQ(topology.nodes_per_socket(), 2);
  EXPECT_LT(topology.distance(NumaId{0}, NumaId{1}), topology.distance(NumaId{0}, NumaId{2}));
}

TEST(Topology, GivesCpusToOneOfTheNodesBesideThem) {
  const auto topology = must(Topology::load("pack:2 [numa(memory=1GiB)] [numa(memory=9GiB)] pu:2"));
  EXPECT_EQ(topology.node_ids(), node_list("0-3"));
  EXPECT_EQ(topology.cpu_nodes(), node_list("0,2"));
  EXPECT_EQ(topology.home_nodes(), node_list("0,2"));
}

TEST(Topology, FromXmlHasHugePagesOfflineCpusAndNoL3) {
  const ScratchFolder folder;
  const auto file = folder.path() / "machine.xml";
  const auto sets = [](const char* cpus) {
    return fmt::format(
        R"(cpuset="{0}" complete_cpuset="{0}" nodeset="0x100" complete_nodeset="0x100")", cpus);
  };
  std::ofstream{file} << fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0"><object type="Machine" os_index="0" {0}>
<object type="NUMANode" os_index="8" {0} local_memory="1073741824">
<page_type size="4096" count="131072"/><page_type size="2097152" count="256"/></object>
<object type="Core" os_index="0" {1}><object type="PU" os_index="0" {2}/>
<object type="PU" os_index="1" {3}/></object>
<object type="Core" os_index="0" {4}><object type="PU" os_index="2" {4}/></object>
</object></topology>)",
                                     sets("0x7"), sets("0x3"), sets("0x1"), sets("0x2"),
                                     sets("0x4"));

  const auto topology = must(Topology::load(file));
  EXPECT_EQ(topology.node(NumaId{8}).memory,
            (Pages{{ordinary_pages, mib(512)}, {mib(2), mib(512)}}));
  EXPECT_EQ(topology.whole_cores(cpu_list("1-2")), cpu_list("2"));
  EXPECT_TRUE(topology.l3s().empty());
  EXPECT_EQ(topology.cache(CpuId{1}), cpu_list("0-2"));
}

// Two sockets that number their cores alike, whose caches have no id, on nodes 0 and 8 of 16.
TEST(Topology, FromSysfsGoesByCpuListsAndOnlineNodes) {
  const ScratchFolder root;
  const auto put = [&](const std::string& file, const auto& text) {
    put_file(root.path() / "sys/devices/system" / file, fmt::format("{}\n", text));
  };
  put("cpu/online", "0-3");
  for (int cpu = 0; cpu < 4; ++cpu) {
    const auto* socket = cpu < 2 ? "3" : "c";
    const auto folder = fmt::format("cpu/cpu{}/", cpu);
    put(folder + "topology/core_id", cpu % 2);
    put(folder + "topology/core_cpus", 1 << cpu);
    put(folder + "topology/physical_package_id", cpu / 2);
    put(folder + "topology/package_cpus", socket);
    put(folder + "cache/index3/level", 3);
    put(folder + "cache/index3/type", "Unified");
    put(folder + "cache/index3/shared_cpu_map", socket);
  }
  put("node/possible", "0-15");
  put("node/online", "0,8");
  for (const int node : {0, 8}) {
    const auto folder = fmt::format("node/node{}/", node);
    put(folder + "cpumap", node == 0 ? "3" : "c");
    put(folder + "distance", node == 0 ? "10 40" : "40 10");
    put(folder + "meminfo", fmt::format("Node {} MemTotal: 1048576 kB", node));
  }
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread is running.
  setenv("HWLOC_FSROOT", root.path().c_str(), 1);
  auto loaded = Topology::load("");
  unsetenv("HWLOC_FSROOT");
  // NOLINTEND(concurrency-mt-unsafe)

  const auto topology = must(std::move(loaded));
  EXPECT_EQ(topology.node_ids(), node_list("0,8"));
  EXPECT_EQ(topology.distance(NumaId{0}, NumaId{8}), 40);
  EXPECT_THAT(topology.l3s(), ElementsAre(cpu_list("0-1"), cpu_list("2-3")));
  EXPECT_THAT(topology.siblings(CpuId{2}), ElementsAre(CpuId{2}));
}

TEST(Topology, NamesWhatIsWrongWithItsSource) {
  const ScratchFolder folder;
  std::ofstream{folder.path() / "bad.xml"} << "<topology";
  EXPECT_THAT(Topology::load(folder.path() / "bad.xml").error(), HasSubstr("bad.xml"));
  EXPECT_THAT(Topology::load("missing.xml").error(), HasSubstr("neither a file nor"));
  for (const auto* wide : {"pack:1000 core:1000 pu:2", "pack:90\ncore:90\npu:2", "pu:0x2000"}) {
    EXPECT_THAT(Topology::load(wide).error(), HasSubstr("more than 4096"));
  }
  for (const auto* high :
       {"numa:300 pu:1", "core:2 pu:1(indexes=0,4000000000)", "core:2 pu:1(indexes=0,-1)",
        "pack:2 numa:1(indexes=0,2147483649) pu:1"}) {
    EXPECT_THAT(Topology::load(high).error(), HasSubstr("node ids above 255"));
  }
  EXPECT_TRUE(Topology::load("numa:2(indexes=0,255 memory=9000000) pu:1(indexes=0,4095)"));
}

TEST(Machine, ReservesWholeGibOnEachNodeAndOtherAmountsExactly) {
  const auto left = [](Bytes reserved) {
    return make_machine(sixteen_cpus, {.reserved_memory = reserved})->allocatable(NumaId{0});
  };
  EXPECT_EQ(left(gib(5)).at(ordinary_pages), gib(6));
  EXPECT_EQ(left(mib(512)).at(ordinary_pages), gib(8) - mib(128));
}

TEST(Machine, RefusesSettingsThatDoNotFitIt) {
  const auto error = [](Settings settings) {
    return Machine::make(must(Topology::load(sixteen_cpus)), std::move(settings)).error();
  };
  EXPECT_THAT(error({.reserved_cpus = cpu_list("0,99")}), HasSubstr("CPUs 99 are not on"));
  EXPECT_THAT(error({.reserved_cpus = cpu_list("0-15")}), HasSubstr("leave none"));
  EXPECT_THAT(error({.reserved_memory = gib(32)}), HasSubstr("leaves none"));
}

}  // namespace
}  // namespace qrmd
