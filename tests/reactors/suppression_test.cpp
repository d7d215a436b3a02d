#include <gtest/gtest.h>
#include <sched.h>

#include <random>
#include <thread>

#include "reactors/suppression/controller.h"
#include "reactors/suppression/visits.h"
#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr auto calm_spell = 100ms;

// Sixteen CPUs in four nodes. "batch" and "other" float, and "local" is bound to node 0.
class Suppressing : public testing::Test {
 protected:
  Suppressing() {
    node.apply(pod("service", shared(), 2));
    node.apply(pod("plain", shared(), 0));
    node.apply(pod("batch", reclaimed(), 1));
    node.apply(pod("other", reclaimed(), 1));
    node.allocate(pod("local", bound_reclaimed(), 1), "0");
  }

  Pressure pressure(const std::string& offender, int node_id) const {
    const auto id = static_cast<NumaId>(node_id);
    return {.victim = {"service"},
            .offenders = {{offender}},
            .node = id,
            .cpus = node.snapshot.topology().node(id).cpus,
            .contested = {node.snapshot.topology().node(id).cpus.front()},
            .stalled = 2ms,
            .onset = now - 2ms};
  }
  bool harm(const std::string& offender, int node_id) {
    wait(10ms);
    return controller.press(node.snapshot, pressure(offender, node_id), now);
  }
  void wait(milliseconds time) {
    const Moment end = now + time;
    while (controller.next_step().value_or(Moment::max()) <= end) {
      controller.relax(node.snapshot, now = *controller.next_step());
    }
    controller.relax(node.snapshot, now = end);
  }

  // Such as "batch: 4 off 2-3".
  std::string held() const {
    std::vector<std::string> lines;
    for (const auto& [uid, throttle] : controller.throttles(node.snapshot)) {
      lines.push_back(fmt::format("{}: {} off {}", uid, *throttle.cpu, throttle.keep_off));
    }
    return fmt::to_string(fmt::join(lines, "; "));
  }
  Suppression state(const std::string& name) const {
    return controller.suppressions(node.snapshot).at({name});
  }

  TestNode node{sixteen_cpus};
  SuppressionController controller{calm_spell};
  Moment now{1h};
};

struct Story {
  std::string name;
  std::vector<std::pair<std::string, int>> harms;  // Offender and node.
  milliseconds calm;
  std::string held;
};

class Stories : public Suppressing, public testing::WithParamInterface<Story> {};

TEST_P(Stories, EndAsTold) {
  for (const auto& [offender, node_id] : GetParam().harms) harm(offender, node_id);
  wait(GetParam().calm);
  EXPECT_EQ(held(), GetParam().held);
}

std::vector<Story> stories() {
  const std::pair<std::string, int> local{"local", 0};
  const std::pair<std::string, int> batch{"batch", 1};
  return {
      {"AnOffenderLeavesTheContestedCpu", {batch}, 0ms, "batch: 11 off 2"},
      {"ThenTheWholeL3", {batch, batch}, 0ms, "batch: 8 off 2-3,10-11"},
      {"AndIsHalvedIfItStays", {batch, batch, batch}, 0ms, "batch: 4 off 2-3,10-11"},
      {"EachNodeIsJudgedByItself", {batch, {"batch", 2}}, 0ms, "batch: 10 off 2,4"},
      {"ABoundPodKeepsItsNode", {local, local}, 0ms, "local: 1.5 off 0"},
      {"AndIsHalvedAgain", {local, local, local}, 0ms, "local: 0.75 off 0"},
      {"ButNeverStopped", std::vector(40, local), 0ms, "local: 0.05 off 0"},
      {"NothingComesBackEarly", {local, local, local}, 99ms, "local: 0.75 off 0"},
      {"ACalmSpellUndoesOneStep", {local, local, local}, 100ms, "local: 1.5 off 0"},
      {"AndEnoughUndoAll", std::vector(40, local), 700ms, ""},
      {"CpusComeBackStepByStep", {batch, batch}, 100ms, "batch: 11 off 2"},
      {"APodThatDidNotOptInIsLeftAlone", {{"plain", 1}}, 0ms, ""},
      {"SoIsOneThatIsNotInTheLedger", {{"stranger", 1}}, 0ms, ""},
  };
}
INSTANTIATE_TEST_SUITE_P(Suppression, Stories, testing::ValuesIn(stories()),
                         [](const auto& story) { return story.param.name; });

TEST_F(Suppressing, OnlyAProtectedPodsWaitForACpuCounts) {
  Pressure among_reclaimed = pressure("batch", 1);
  among_reclaimed.victim = {"other"};
  Pressure for_memory = pressure("batch", 1);
  for_memory.stall = Stall::reclaim;
  EXPECT_FALSE(controller.press(node.snapshot, among_reclaimed, now));
  EXPECT_FALSE(controller.press(node.snapshot, for_memory, now));
  EXPECT_EQ(controller.next_step(), std::nullopt);
}

TEST_F(Suppressing, AStallForMemoryGivesCpuTimeBackSoThatAKilledPodCanExit) {
  ASSERT_TRUE(harm("local", 0));
  ASSERT_TRUE(harm("local", 0));
  ASSERT_GT(state("local").level, 0.25);
  Pressure for_memory = pressure("local", 0);
  for_memory.stall = Stall::reclaim;
  controller.press(node.snapshot, for_memory, now);
  EXPECT_FALSE(harm("local", 0));
  EXPECT_EQ(state("local").level, 0.25) << "it still keeps off the contested CPU";
  for (int times = 0; times < 10; ++times) harm("local", 0);
  EXPECT_GT(state("local").level, 0.25);
}

TEST_F(Suppressing, HarmFromBeforeAThrottleDoesNotTightenIt) {
  ASSERT_TRUE(harm("local", 0));
  EXPECT_FALSE(controller.press(node.snapshot, pressure("local", 0), now));
  EXPECT_EQ(state("local").level, 0.25);
}

TEST_F(Suppressing, PressurePersistsOnlyWhereNothingMoreCanBeTaken) {
  harm("local", 0);
  const Moment since = now;
  while (harm("local", 0)) EXPECT_FALSE(state("local").pressure_persists);
  EXPECT_TRUE(state("local").pressure_persists);
  EXPECT_EQ(state("local").since, since);
  EXPECT_EQ(state("local").nodes, node_list("0"));
  wait(calm_spell);
  EXPECT_FALSE(state("local").pressure_persists);
}

TEST_F(Suppressing, ALastingConflictIsRetriedEverMoreRarelyButAlwaysAgain) {
  std::vector<long> spells;
  for (int retry = 0; retry < 11; ++retry) {
    harm("local", 0);
    const auto spell = floor<milliseconds>(*controller.next_step() - now);
    spells.push_back(spell / calm_spell);
    wait(spell);
    ASSERT_EQ(held(), "");
  }
  EXPECT_EQ(spells, (std::vector<long>{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 512}));
}

TEST_F(Suppressing, ALastingConflictDoesNotKeepAPodFromWhereItOnceDidHarm) {
  for (const int node_id : {1, 2, 1}) harm("batch", node_id);
  ASSERT_EQ(held(), "batch: 7 off 2-4,10-11");
  wait(calm_spell);
  EXPECT_EQ(held(), "batch: 8 off 2-3,10-11");
}

TEST_F(Suppressing, ShortSpellsStillGrowWhenHarmTakesAFewTicksToReturn) {
  controller = SuppressionController{4ms};
  harm("local", 0);
  wait(25ms);
  ASSERT_EQ(held(), "");
  harm("local", 0);
  EXPECT_EQ(controller.next_step(), now + 8ms);
}

TEST_F(Suppressing, APodThatIsAdmittedAgainStartsAfresh) {
  harm("batch", 1);
  node.remove("batch");
  node.apply(pod("batch", reclaimed(), 1));
  wait(0ms);
  EXPECT_EQ(held(), "");
  EXPECT_EQ(controller.next_step(), std::nullopt);
}

TEST_F(Suppressing, WhateverHappensNoPodStarvesAndAllIsGivenBack) {
  std::mt19937 random{6};
  for (int event = 0; event < 2000; ++event) {
    const bool bound = random() % 2 == 0;
    harm(bound ? "local" : "batch", bound ? 0 : static_cast<int>(random() % 4));
    wait(milliseconds{random() % 8 == 0 ? random() % 2000 : 0});
    for (const auto& [uid, throttle] : controller.throttles(node.snapshot)) {
      ASSERT_NE(uid.text, "other");
      ASSERT_GE(throttle.cpu, SuppressionController::least_cpu);
      ASSERT_GT(state(uid.text).level, 0);
      ASSERT_LT(state(uid.text).level, 1);
    }
  }
  wait(600s);
  EXPECT_EQ(held(), "");
  EXPECT_EQ(controller.next_step(), std::nullopt);
}

TEST(Visits, SkipACpuOutOfReachAndLeaveTheThreadAllThatItsProcessHasNow) {
  cpu_set_t of_process{};
  if (sched_getaffinity(0, sizeof of_process, &of_process) != 0 || CPU_COUNT(&of_process) < 2) {
    GTEST_SKIP() << "this needs 2 to 1,024 CPUs";
  }
  cpu_set_t afterwards{};
  std::thread{[&] {
    // As a visit left it while the cpuset had only this CPU.
    const auto here = static_cast<CpuId>(sched_getcpu());
    CPU_SET(format_as(here), &afterwards);
    ASSERT_EQ(sched_setaffinity(0, sizeof afterwards, &afterwards), 0);
    EXPECT_EQ(visit_cpus({here, CpuId{4095}}), 1);
    sched_getaffinity(0, sizeof afterwards, &afterwards);
  }}.join();
  EXPECT_TRUE(CPU_EQUAL(&afterwards, &of_process));
}

}  // namespace
}  // namespace qrmd
