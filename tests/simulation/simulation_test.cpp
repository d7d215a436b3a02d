#include <gmock/gmock.h>
#include <spdlog/spdlog.h>

#include "tests/simulation/world.h"
#include "tests/support/rounds.h"

namespace qrmd {
namespace {

constexpr int steps = 200;

class Simulation : public testing::Test {
 protected:
  Simulation() {
    spdlog::set_level(spdlog::level::off);
    keep_scratch_files_in_memory();
  }
};

TEST_F(Simulation, KeepsEveryRuleWhateverTheOrderAndTheFaults) {
  const unsigned first = rounds("QRMD_FIRST_SEED", 0);
  const unsigned seeds = rounds("QRMD_SEEDS", sanitized ? 30 : 300);
  std::map<std::string, int> happenings;
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    World world{seed};
    world.play(steps);
    ASSERT_FALSE(HasFailure()) << world.trace()
                               << "Replay with QRMD_SEEDS=1 QRMD_FIRST_SEED=" << seed;
    for (const auto& [what, times] : world.happenings()) happenings[what] += times;
  }
  for (const auto& [what, times] : happenings) fmt::print("{}: {}\n", what, times);
  if (seeds < 30) return;
  for (const char* what : {"granted", "storage", "crash", "unplug", "throttle", "cpu restart",
                           "admission restart", "ledger restart"}) {
    EXPECT_GT(happenings[what], 0) << what;
  }
}

TEST_F(Simulation, ASeedAlwaysTellsTheSameStory) {
  const auto story = [](unsigned seed) {
    World world{seed};
    world.play(steps);
    return world.trace();
  };
  EXPECT_EQ(story(7), story(7));
  EXPECT_NE(story(7), story(8));
}

}  // namespace
}  // namespace qrmd
