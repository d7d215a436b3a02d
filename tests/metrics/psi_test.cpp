#include <gmock/gmock.h>
#include <sys/resource.h>

#include "metrics/pressure/sensor.h"
#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

TEST(Psi, LeavesHalfOfTheDescriptorsToOthers) {
  const ScratchFolder root;
  for (const auto* file : {"cgroup.controllers", "cpu.pressure", "memory.pressure"}) {
    put_file(root.path() / file, "");
  }
  SensedPods pods{{{"batch"}, {.reclaimed = true}}};
  while (pods.size() < 100) pods[{std::to_string(pods.size())}];
  const auto machine = make_machine(sixteen_cpus);
  const auto sensor = must(open_psi(machine->topology, root.path()));

  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit few{128, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  const auto watching = sensor->watch(pods);
  setrlimit(RLIMIT_NOFILE, &usual);
  ASSERT_FALSE(watching);
  EXPECT_THAT(watching.error(), testing::HasSubstr("cannot watch more than 32 pods"));
}

}  // namespace
}  // namespace qrmd
