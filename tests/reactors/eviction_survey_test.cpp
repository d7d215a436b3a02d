#include <gmock/gmock.h>
#include <malloc.h>

#include "reactors/eviction/survey.h"
#include "tests/support/files.h"
#include "tests/support/test_node.h"

namespace qrmd::eviction {
namespace {

using namespace std::chrono_literals;

// Two nodes of 64Gi and two CPUs each, with the kernel's files as the test writes them.
class Surveyed : public testing::Test {
 protected:
  Surveyed() {
    put_file(root.path() / "cgroup/cgroup.controllers", "memory");
    for (const int id : {0, 1}) meminfo(id, "Inactive(file): 0 kB");
    EXPECT_EQ(node.apply(pod("batch", reclaimed(), 1)), "ok");
  }

  void meminfo(int id, const std::string& rows) const {
    put_file(root.path() / fmt::format("sys/devices/system/node/node{}/meminfo", id),
             fmt::format("MemTotal: {} kB\nMemFree: {} kB\n{}\n", 64 << 20, 512 << 10, rows));
  }
  void cgroup(const std::string& name, Bytes anonymous, const char* file, const char* limit) const {
    const auto folder = root.path() / "cgroup" / name;
    put_file(
        folder / "memory.numa_stat",
        fmt::format("active_anon N0={} N1=0\ninactive_file N0=9999999 N1=0\n", anonymous.value));
    put_file(folder / file, limit);
  }
  View look() { return survey.look(node.snapshot, now += Survey::period); }

  ScratchFolder root;
  TestNode node{"numa:2(memory=64GiB) core:2 pu:1", "0"};
  PressureBoard board;
  SampleBoard samples;
  Instant now = Instant{} + 1h;
  Survey survey{
      {root.path(), root.path() / "cgroup", &board, &samples}, {}, node.snapshot.machine()};
};

TEST_F(Surveyed, OnlyReclaimedPodsAreSeenAndWithoutThemNothingIsRead) {
  ASSERT_EQ(node.apply(pod("plain", shared(), 0, {})), "ok");
  const View view = look();
  ASSERT_EQ(view.pods.size(), 1);
  EXPECT_EQ(view.pods[0].name, "batch");
  EXPECT_EQ(view.pods[0].cpu_request, whole_cpus(1));
  EXPECT_EQ(view.pods[0].memory_request, gib(1));
  EXPECT_FALSE(view.pods[0].stranded);
  ASSERT_EQ(node.remove("batch"), "ok");
  EXPECT_TRUE(look().zones.empty());
}

TEST_F(Surveyed, CleanCacheIsAvailableAndTmpfsIsNot) {
  meminfo(0, fmt::format("Inactive(file): {} kB", 50 << 20));
  meminfo(1, fmt::format("FilePages: {0} kB\nShmem: {0} kB", 50 << 20));
  EXPECT_EQ(look().zones.at(0).available, gib(51));
}

TEST_F(Surveyed, ANodeIsAZoneOnlyWhileAProtectedPodIsBoundToIt) {
  EXPECT_EQ(look().zones.size(), 1);
  ASSERT_EQ(node.allocate(pod("db", dedicated(), 1), "1"), "ok");
  board.post_reclaim_stall({.node = NumaId{0}, .onset = now + Survey::period});
  const View view = look();
  ASSERT_EQ(view.zones.size(), 2);
  EXPECT_EQ(view.zones[1].nodes, node_list("1"));
  EXPECT_EQ(view.zones[1].available, mib(512));
  EXPECT_TRUE(view.zones[0].stalling);
  EXPECT_FALSE(view.zones[1].stalling);
  EXPECT_FALSE(look().zones[0].stalling);
}

TEST_F(Surveyed, TheLimitOnAllPodsIsAZone) {
  cgroup("kubepods", mib(700), "memory.max", "max\n");
  EXPECT_EQ(look().zones.size(), 1);
  cgroup("kubepods", mib(700), "memory.max", "1073741824\n");
  EXPECT_EQ(look().zones.at(1).available, mib(324));
}

TEST_F(Surveyed, AContainerAboveItsMemoryHighIsAnOverdraft) {
  cgroup("kubepods/besteffort/podbatch", mib(3), "memory.high", "max\n");
  cgroup("kubepods/besteffort/podbatch/main", mib(3), "memory.high", "1048576\n");
  const View view = look();
  EXPECT_EQ(view.pods.at(0).all_memory(), mib(3));
  ASSERT_EQ(view.overdrafts.size(), 1);
  EXPECT_EQ(view.overdrafts[0].excess, mib(2));
}

TEST_F(Surveyed, TheAdvisorsSampleServesWhileItIsRecent) {
  cgroup("kubepods/besteffort/podbatch", mib(3), "memory.high", "max\n");
  for (const int id : {0, 1}) meminfo(id, fmt::format("Inactive(file): {} kB", 50 << 20));
  Sample sample;
  sample.reclaimed[{"batch"}].memory[NumaId{0}] = mib(2);
  samples.post({now, sample});
  EXPECT_EQ(look().pods.at(0).all_memory(), mib(2));
  EXPECT_EQ(look().pods.at(0).all_memory(), mib(3));

  samples.post({now, sample});
  for (const int id : {0, 1}) meminfo(id, "Inactive(file): 0 kB");
  EXPECT_EQ(look().pods.at(0).all_memory(), mib(3)) << "a shortage calls for new figures";
}

TEST_F(Surveyed, NothingIsKeptOfPodsThatCameAndWentUnmeasured) {
  const auto heap_after = [&](int first, int last) {
    for (int index = first; index < last; ++index) {
      EXPECT_EQ(node.apply(pod(std::to_string(index), reclaimed(), 0.1)), "ok");
      look();
      EXPECT_EQ(node.remove(std::to_string(index)), "ok");
    }
    return mallinfo2().uordblks;
  };
  const auto settled = heap_after(0, 100);
  EXPECT_LT(heap_after(100, 600), settled + 32'000);
}

TEST_F(Surveyed, APodIsStrandedWhenEveryCpuIsOwned) {
  node.occupy("1-3");
  EXPECT_TRUE(look().pods.at(0).stranded);
}

}  // namespace
}  // namespace qrmd::eviction
