#include "metrics/sampler.h"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>

#include "state/spread.h"
#include "tests/support/eventually.h"
#include "tests/support/kernel_cgroups.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr NumaId node0{0};
constexpr NumaId node1{1};
const PodUid job{"job"};

Snapshot with_reclaimed_job(std::shared_ptr<const Machine> machine, const NodeSet& nodes = {}) {
  Snapshot snapshot{std::move(machine)};
  snapshot.put({.intent = {.uid = job, .rules = {.qos = QosClass::reclaimed}},
                .cpu = {{.qos = QosClass::reclaimed, .request = whole_cpus(1), .nodes = nodes}}});
  return snapshot;
}

// Two nodes of two CPUs, described by files that the test writes. A sample is taken each second.
class SamplerOnFiles : public testing::Test {
 protected:
  SamplerOnFiles() {
    put_file(cgroups / "cgroup.controllers", "");
    for (const int node : {0, 1}) {
      put_file(root.path() / fmt::format("sys/devices/system/node/node{}/meminfo", node),
               "Node 0 MemTotal: 8388608 kB\nNode 0 MemFree:  1048576 kB\n"
               "Node 0 Active(file): 1048576 kB\nNode 0 Inactive(file): 2097152 kB\n"
               "Node 0 Dirty: 786432 kB\nNode 0 Writeback: 262144 kB\nNode 0 Shmem: 1048576 kB\n"
               "Node 0 SReclaimable: 102400 kB\nNode 0 SUnreclaim: 51200 kB\n");
    }
  }

  Sample after_a_second(const std::array<int, 4>& percent_busy) {
    std::string text = "cpu  1 1 1 1 1 1 1 1 0 0\n";
    ++seconds;
    for (std::size_t cpu = 0; cpu < busy.size(); ++cpu) {
      busy[cpu] += percent_busy[cpu];
      text += fmt::format("cpu{} {} 0 0 {} 0 0 0 0 {} 0\n", cpu, busy[cpu],
                          100 * seconds - busy[cpu], busy[cpu]);
    }
    put_file(root.path() / "proc/stat", text + "intr 1 2 3\n");
    return must(sampler.take(snapshot, std::chrono::steady_clock::time_point{} + seconds * 1s));
  }

  void job_has_used(std::chrono::microseconds time) const {
    put_file(pod / "cpu.stat", fmt::format("usage_usec {}\nuser_usec 0\n", time.count()));
  }

  ScratchFolder root;
  std::filesystem::path cgroups = root.path() / "cgroup";
  std::filesystem::path pod = cgroups / "kubepods/besteffort/podjob";
  std::shared_ptr<const Machine> machine = make_machine("numa:2(memory=8GiB) core:2 pu:1");
  Snapshot snapshot = with_reclaimed_job(machine);
  Sampler sampler{root.path(), {cgroups, *machine}};
  std::array<int, 4> busy{};
  int seconds = 0;
};

TEST_F(SamplerOnFiles, TheFirstSampleHasMemoryOnly) {
  const Sample sample = after_a_second({});
  EXPECT_FALSE(sample.busy);
  EXPECT_EQ(sample.memory.at(node1), (NodeMemory{gib(8), gib(1), gib(2) + mib(100)}));
}

TEST_F(SamplerOnFiles, AFloatingPodsTimeGoesWhereThereWasWork) {
  job_has_used(5s);
  after_a_second({});
  job_has_used(6s);
  const Sample sample = after_a_second({100, 50, 50, 0});
  EXPECT_EQ(sample.busy.value().at(CpuId{1}), MilliCpu{500});
  EXPECT_EQ(sample.reclaimed.at(job).cpu, (ByNode<MilliCpu>{{node0, {750}}, {node1, {250}}}));
}

TEST_F(SamplerOnFiles, ABoundPodsTimeStaysOnItsNode) {
  snapshot = with_reclaimed_job(machine, {node1});
  after_a_second({});
  job_has_used(400ms);
  EXPECT_EQ(after_a_second({100, 100, 50, 0}).reclaimed.at(job).cpu,
            (ByNode<MilliCpu>{{node1, {400}}}));
}

TEST_F(SamplerOnFiles, AnOldCgroupSeenForTheFirstTimeOnlySetsItsBaseline) {
  after_a_second({});
  job_has_used(1h);
  EXPECT_TRUE(after_a_second({100, 100, 0, 0}).reclaimed.at(job).cpu.empty());
}

TEST_F(SamplerOnFiles, ACgroupThatGoesMidReadSkipsOneSample) {
  job_has_used(5s);
  after_a_second({});
  std::filesystem::remove(pod / "cpu.stat");
  EXPECT_FALSE(after_a_second({100, 0, 0, 0}).busy);
  job_has_used(200ms);
  EXPECT_EQ(after_a_second({100, 0, 0, 0}).reclaimed.at(job).cpu.at(node0), MilliCpu{200});
}

TEST_F(SamplerOnFiles, ChurnNeverSkipsTwoSamplesInARow) {
  job_has_used(5s);
  after_a_second({});
  job_has_used(4s);
  EXPECT_FALSE(after_a_second({}).busy);
  job_has_used(3s);
  const Sample sample = after_a_second({100, 0, 0, 0});
  EXPECT_TRUE(sample.busy);
  EXPECT_TRUE(sample.reclaimed.at(job).cpu.empty());
}

TEST_F(SamplerOnFiles, APodUsesItsTmpfsDirtyPagesAndSlabButNotItsCleanCache) {
  put_file(pod / "memory.numa_stat",
           "anon N0=100 N1=0\nfile N0=9000 N1=9000\nshmem N0=0 N1=20\nfile_dirty N0=0 N1=3\n"
           "inactive_anon N0=60 N1=20\nactive_anon N0=40 N1=0\ninactive_file N0=9000 N1=8980\n"
           "slab_reclaimable N0=700 N1=0\nslab_unreclaimable N0=5 N1=0\n");
  EXPECT_EQ(after_a_second({}).reclaimed.at(job).memory,
            (ByNode<Bytes>{{node0, {105}}, {node1, {23}}}));
}

TEST_F(SamplerOnFiles, V1SpreadsDirtyPagesAsItsCacheLies) {
  std::filesystem::remove(cgroups / "cgroup.controllers");
  const auto folder = cgroups / "memory/kubepods/besteffort/podjob";
  put_file(folder / "memory.numa_stat",
           "anon=0 N0=0 N1=0\nhierarchical_file=40 N0=30 N1=10\nhierarchical_anon=2 N0=2 N1=0\n");
  put_file(folder / "memory.stat", "dirty 0\ntotal_dirty 300\ntotal_writeback 100\n");
  EXPECT_EQ(after_a_second({}).reclaimed.at(job).memory,
            (ByNode<Bytes>{{node0, {2 * sysconf(_SC_PAGESIZE) + 300}}, {node1, {100}}}));
}

TEST_F(SamplerOnFiles, AnErrorNamesTheFile) {
  after_a_second({});
  put_file(root.path() / "sys/devices/system/node/node1/meminfo", "");
  EXPECT_THAT(sampler.take(snapshot, {}).error(), HasSubstr("node1/meminfo"));
  put_file(root.path() / "proc/stat", "cpu0 1 2\n");
  EXPECT_THAT(sampler.take(snapshot, {}).error(), HasSubstr("proc/stat"));
}

void work_for_a_fifth_of_a_second_in_64_mib() {
  const auto size = static_cast<std::size_t>(mib(64).value);
  // Shared anonymous memory is tmpfs.
  std::memset(mmap(nullptr, size, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, size);
  while (std::clock() < CLOCKS_PER_SEC / 5) {
  }
}

class SamplerInTheKernel : public testing::TestWithParam<KernelCgroups::Version> {};
INSTANTIATE_TEST_SUITE_P(Versions, SamplerInTheKernel,
                         testing::Values(KernelCgroups::Version::v1, KernelCgroups::Version::v2));

TEST_P(SamplerInTheKernel, MeasuresAPodUntilItsCgroupIsMadeAgain) {
  KernelCgroups kernel{GetParam()};
  if (!kernel.usable()) GTEST_SKIP() << "needs root and this cgroup version";
  const auto machine = make_machine("");
  const Snapshot snapshot = with_reclaimed_job(machine);
  Sampler sampler{"/", {kernel.root(), *machine}};
  const auto take = [&] { return must(sampler.take(snapshot, std::chrono::steady_clock::now())); };

  const NodeMemory memory = take().memory.begin()->second;
  EXPECT_GT(memory.free, Bytes{});
  EXPECT_LT(memory.free + memory.reclaimable, memory.total);

  kernel.run("kubepods/besteffort/podjob/app", work_for_a_fifth_of_a_second_in_64_mib);
  const PodUse use = take().reclaimed.at(job);
  EXPECT_GT(sum_of(use.cpu).value, 0);
  EXPECT_LE(sum_of(use.cpu).value, 1100);
  // Beside v1, v2 has no memory controller.
  if (GetParam() == KernelCgroups::Version::v1) {
    // The kernel's counts can lag behind the pages.
    const auto held = [&] { return sum_of(take().reclaimed.at(job).memory).value; };
    EXPECT_TRUE(eventually([&] { return std::abs(held() - mib(64).value) <= mib(8).value; }))
        << held();
  }

  kernel.end_processes();
  kernel.remove("kubepods/besteffort/podjob");
  kernel.run("kubepods/besteffort/podjob/app", work_for_a_fifth_of_a_second_in_64_mib);
  EXPECT_FALSE(take().busy);
}

}  // namespace
}  // namespace qrmd
