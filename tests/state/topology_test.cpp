#include "state/topology.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/machines.h"
#include "tests/support/scratch_folder.h"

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

TEST(Topology, NamesWhatIsWrongWithItsSource) {
  const ScratchFolder folder;
  std::ofstream{folder.path() / "bad.xml"} << "<topology";
  EXPECT_THAT(Topology::load(folder.path() / "bad.xml").error(), HasSubstr("bad.xml"));
  EXPECT_THAT(Topology::load("missing.xml").error(), HasSubstr("neither a file nor"));
  EXPECT_THAT(Topology::load("pack:1000 core:1000 pu:2").error(), HasSubstr("more than 4096"));
  EXPECT_THAT(Topology::load("numa:300 pu:1").error(), HasSubstr("node ids above 255"));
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
