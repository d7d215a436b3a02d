#include "host/advisor/measuring.h"

#include <gmock/gmock.h>
#include <prometheus/registry.h>

#include "host/policies.h"
#include "host/supervisor/supervisor.h"
#include "tests/support/eventually.h"
#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

TEST(Measuring, MemoryIsKnownFromTheStartAndForgottenWhenSamplingFails) {
  const ScratchFolder root;
  put_file(root.path() / "proc/stat", "cpu0 1 0 0 9 0 0 0 0 0 0\n");
  put_file(root.path() / "proc/meminfo", "MemTotal: 8388608 kB\nMemFree: 3145728 kB\n");
  const auto supervisor = must(Supervisor::start(make_machine("numa:1(memory=8GiB) core:2 pu:1"),
                                                 hosted_policies(), root.path() / "state"));
  const Config config{.advisor_interval = 20ms, .advisor_expiry = 100ms};
  prometheus::Registry registry;
  Readiness readiness;
  const auto obtainable = [&] { return supervisor->snapshot()->measured->obtainable_memory; };

  const Measuring measuring{{config, *supervisor, registry, readiness}, root.path()};
  EXPECT_EQ(obtainable(), (ByNode<Bytes>{{NumaId{0}, gib(3)}}));

  std::filesystem::rename(root.path() / "proc", root.path() / "away");
  EXPECT_TRUE(eventually([&] { return !obtainable(); }));
  EXPECT_THAT(readiness.notes()["built-in-memory-advisor"], testing::HasSubstr("cannot read"));

  std::filesystem::rename(root.path() / "away", root.path() / "proc");
  EXPECT_TRUE(eventually([&] { return obtainable().has_value(); }));
}

}  // namespace
}  // namespace qrmd
