#include "metrics/pod_cgroups.h"

#include <gtest/gtest.h>

#include "tests/support/kernel_cgroups.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

const PodUid uid{"1f-3c"};

PodCgroups cgroups_at(const std::filesystem::path& root, Settings settings = {}) {
  return {root, *make_machine(sixteen_cpus, std::move(settings))};
}

TEST(PodCgroups, FindsEveryClassUnderEveryDriverAndVersion) {
  for (const std::string name : {
           "kubepods/pod1f-3c",
           "kubepods/burstable/pod1f-3c",
           "kubepods/besteffort/pod1f-3c",
           "kubepods/besteffort-2/pod1f-3c",
           "kubepods.slice/kubepods-pod1f_3c.slice",
           "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1f_3c.slice",
           "kubepods.slice/kubepods-besteffort_2.slice/kubepods-besteffort_2-pod1f_3c.slice",
           "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod1f_3c.slice",
       }) {
    for (const bool v2 : {false, true}) {
      SCOPED_TRACE(name + (v2 ? " in v2" : " in v1"));
      const ScratchFolder root;
      const auto cgroups = cgroups_at(root.path());
      EXPECT_FALSE(cgroups.visible());
      if (v2) put_file(root.path() / "cgroup.controllers", "cpu memory\n");
      const auto folder = (v2 ? root.path() : root.path() / "memory") / name;

      put_file(folder / "app/cgroup.procs", "");
      EXPECT_TRUE(cgroups.visible());
      EXPECT_EQ(cgroups.find(uid).value().folder("memory"), folder);
      EXPECT_EQ(cgroups.occupancy(uid), Occupancy::empty);
      EXPECT_EQ(cgroups.occupancy({"other"}), Occupancy::absent);

      put_file(folder / "app/cgroup.procs", "412\n");
      EXPECT_EQ(cgroups.occupancy(uid), Occupancy::populated);
    }
  }
}

TEST(PodCgroups, TheReclaimedCgroupShowsWhereTheTreeIs) {
  const ScratchFolder root;
  put_file(root.path() / "cpu/node/kubepods/burstable/pod1f-3c/cgroup.procs", "");
  const auto cgroups = cgroups_at(root.path(), {.reclaimed_cgroup = "/node/kubepods/besteffort"});
  EXPECT_TRUE(cgroups.visible());
  EXPECT_EQ(cgroups.occupancy(uid), Occupancy::empty);
}

TEST(PodCgroups, APodWithTwoCgroupsIsEmptyOnlyWhenBothAre) {
  const ScratchFolder root;
  put_file(root.path() / "cpu/kubepods/besteffort-1/pod1f-3c/cgroup.procs", "");
  put_file(root.path() / "cpu/kubepods/besteffort/pod1f-3c/cgroup.procs", "412\n");
  EXPECT_EQ(cgroups_at(root.path()).find(uid).value().name, "kubepods/besteffort-1/pod1f-3c");
  EXPECT_EQ(cgroups_at(root.path()).occupancy(uid), Occupancy::populated);
}

TEST(PodCgroups, ProcessesOutsideOurPidNamespaceCount) {
  const ScratchFolder root;
  put_file(root.path() / "memory/kubepods/pod1f-3c/cgroup.procs", "");
  put_file(root.path() / "pids/kubepods/pod1f-3c/pids.current", "3\n");
  EXPECT_EQ(cgroups_at(root.path()).occupancy(uid), Occupancy::populated);
}

TEST(PodCgroups, AUidIsNeverAPath) {
  const ScratchFolder root;
  put_file(root.path() / "memory/kubepods/pod1f-3c/cgroup.procs", "412\n");
  const auto cgroups = cgroups_at(root.path());
  for (const std::string& text : std::vector<std::string>{
           "1f-3c/..", "1f-3c/../..", "/", "..", "", {"1f-3c\0x", 7}, std::string(5000, 'x')}) {
    EXPECT_EQ(cgroups.occupancy({text}), Occupancy::absent) << quote(text);
  }
}

class InTheKernel : public testing::TestWithParam<KernelCgroups::Version> {};
INSTANTIATE_TEST_SUITE_P(PodCgroups, InTheKernel,
                         testing::Values(KernelCgroups::Version::v1, KernelCgroups::Version::v2));

TEST_P(InTheKernel, FollowsAPodFromStartToRemoval) {
  KernelCgroups kernel{GetParam()};
  if (!kernel.usable()) GTEST_SKIP() << "needs root and this cgroup version";
  const auto cgroups = cgroups_at(kernel.root());

  kernel.run("kubepods/burstable/pod1f-3c/app");
  EXPECT_EQ(cgroups.occupancy(uid), Occupancy::populated);
  kernel.end_processes();
  EXPECT_EQ(cgroups.occupancy(uid), Occupancy::empty);
  kernel.remove("kubepods/burstable/pod1f-3c");
  EXPECT_EQ(cgroups.occupancy(uid), Occupancy::absent);
  EXPECT_TRUE(cgroups.visible());
}

}  // namespace
}  // namespace qrmd
