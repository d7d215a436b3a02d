#include <gmock/gmock.h>

#include "reactors/eviction/judge.h"
#include "reactors/eviction/shortage.h"
#include "tests/support/machines.h"

namespace qrmd::eviction {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr NumaId node0{0};
constexpr NumaId node1{1};

// A node that a test edits, before a judge whose clock the test moves.
class Trial {
 public:
  explicit Trial(Options options = {}) : judge_(std::move(options)) { view.pods.reserve(64); }

  Candidate& holding(const std::string& name, Bytes memory, std::int32_t priority = 0) {
    return view.pods.emplace_back(
        Candidate{.uid = {name}, .name = name, .priority = priority, .memory = {{node0, memory}}});
  }
  // On the first four CPUs.
  Candidate& running(const std::string& name, double request, double use) {
    Candidate& pod = holding(name, {});
    pod.cpus = cpu_list("0-3");
    pod.cpu_request = must(to_cpu(request));
    pod.cpu_use = must(to_cpu(use));
    return pod;
  }
  void busy(double cpus) {
    view.busy.emplace();
    for (const CpuId cpu : cpu_list("0-3")) (*view.busy)[cpu] = must(to_cpu(cpus / 4));
  }
  // Its floor is 2Gi.
  Zone& machine(Bytes available) {
    view.zones = {{Zone::Kind::machine, {node0}, gib(256), available}};
    return view.zones.front();
  }

  // The victims, after so much more time. Their verdicts wait for `answer`.
  std::string hear(Milliseconds later = 1ms) {
    view.at += later;
    ruling = judge_.hear(view);
    std::string names;
    for (const Verdict& verdict : ruling.verdicts) names += " " + verdict.name;
    std::ranges::copy(ruling.verdicts, std::back_inserter(asked_));
    return std::string{trim(names)};
  }
  // The victims, once the present state has lasted so long.
  std::string after(Milliseconds time) {
    const auto at_once = hear();
    return at_once.empty() ? hear(time) : at_once;
  }
  void answer(Outcome outcome) {
    for (const auto& verdict : std::exchange(asked_, {})) {
      judge_.answered(verdict, outcome, view.at);
    }
  }
  std::string why() const { return ruling.verdicts.at(0).why; }

  View view{.at = Instant{} + 24h};
  Judge::Ruling ruling;

 private:
  Judge judge_;
  std::vector<Verdict> asked_;
};

TEST(MemoryFloor, MakesSenseFromTheSmallestNodeToTheLargest) {
  for (const auto& [total, floor] : {std::pair{mib(256), mib(32)},
                                     {gib(1), mib(128)},
                                     {gib(16), mib(512)},
                                     {gib(64), gib(1)},
                                     {gib(1024), gib(4)}}) {
    EXPECT_EQ(memory_floor({.total = total}, {}), floor) << total;
  }
  EXPECT_EQ(memory_floor({.total = gib(64)}, {.memory_floor = gib(3)}), gib(3));
  EXPECT_EQ(memory_floor({.total = gib(2)}, {.memory_floor = gib(3)}), gib(1));
}

TEST(MemoryFloor, IsWatchedMoreCloselyAsItNears) {
  EXPECT_GT(safe_for({.total = gib(64), .available = gib(32)}, {}), 5s);
  EXPECT_EQ(safe_for({.total = gib(64), .available = gib(2)}, {}), 256ms);
  EXPECT_EQ(safe_for({.total = gib(64), .available = mib(500)}, {}), closest_watch);
}

TEST(SystemMemory, ChoosesTheFewestVictimsThatHelp) {
  struct Held {
    const char* name;
    int mib;
    int priority = 0;
  };
  const std::vector<std::pair<std::vector<Held>, const char*>> cases{
      {{{"empty", 0}, {"large", 4096}}, "large"},
      {{{"b", 2048}, {"a", 2048}, {"c", 2048}}, "a"},
      {{{"a", 600}, {"b", 700}, {"c", 500}}, "b a"},
      {{{"dear", 4096, 9}, {"cheap", 1024, -1}}, "cheap"},
      {{{"needless", 10, -1}, {"large", 4096}}, "large"},
      {{{"a", 600, -1}, {"b", 10, -1}, {"c", 600}}, "a c"},
      {{{"a", 100}, {"b", 200}, {"empty", 0}}, "b a"},
      {{{"empty", 0}}, ""}};
  for (const auto& [pods, victims] : cases) {
    Trial trial;
    trial.machine(gib(1));
    trial.holding("unmeasured", {}, -100).memory.clear();
    for (const Held& pod : pods) trial.holding(pod.name, mib(pod.mib), pod.priority);
    EXPECT_EQ(trial.after(1s), victims);
  }
}

TEST(SystemMemory, ReclaimsFirstAndEvictsAtOnceOnlyWhenHalfTheFloorIsGone) {
  Trial trial;
  trial.holding("a", gib(8));
  trial.machine(gib(4));
  EXPECT_EQ(trial.after(1h), "");
  EXPECT_TRUE(trial.ruling.reclaims.empty());
  trial.machine(mib(1536));
  EXPECT_EQ(trial.hear(), "");
  EXPECT_EQ(trial.ruling.reclaims.at(node0), mib(2560));
  trial.machine(gib(3));
  EXPECT_EQ(trial.after(1h), "");
  trial.machine(mib(900));
  EXPECT_EQ(trial.hear(), "a");
  EXPECT_EQ(trial.why(), "the machine has 900Mi of 256Gi available, below the floor of 2Gi");
}

TEST(SystemMemory, LastingStallsEvictOnlyNearTheFloor) {
  Trial trial;
  trial.holding("a", gib(8));
  trial.machine(gib(100)).stalling = true;
  EXPECT_EQ(trial.after(1h), "");
  EXPECT_EQ(trial.ruling.reclaims.at(node0), gib(2));
  trial.machine(gib(3)).stalling = true;
  EXPECT_EQ(trial.after(4s), "");
  EXPECT_EQ(trial.hear(1s), "a");
}

TEST(NumaMemory, CountsOnlyWhatAPodHoldsOnThatNode) {
  Trial trial;
  trial.view.zones = {{Zone::Kind::bound_nodes, {node1}, gib(64), mib(100)}};
  trial.holding("elsewhere", gib(32));
  trial.holding("there", {}).memory[node1] = gib(1);
  EXPECT_EQ(trial.hear(), "there");
  EXPECT_EQ(trial.ruling.verdicts[0].complaint.rule, Rule::numa_memory);
}

TEST(NumaMemory, ItsVictimCountsForTheMachineToo) {
  Trial trial;
  trial.machine(mib(900));
  trial.view.zones.push_back({Zone::Kind::bound_nodes, {node1}, gib(64), mib(100)});
  trial.holding("elsewhere", gib(32));
  trial.holding("there", {}).memory[node1] = gib(2);
  EXPECT_EQ(trial.hear(), "there");
}

// 1Gi short, with five pods of 2Gi.
class Shortage : public testing::Test, public Trial {
 protected:
  Shortage() {
    machine(gib(1));
    for (const char* name : {"a", "b", "c", "d", "e"}) holding(name, gib(2));
  }
};

TEST_F(Shortage, AVictimThatIsSlowToExitIsCreditedButNotForEver) {
  ASSERT_EQ(after(1s), "a");
  EXPECT_EQ(hear(1s), "");
  answer(Outcome::evicted);
  for (int second = 0; second < 60; ++second) EXPECT_EQ(hear(1s), "");
  EXPECT_EQ(hear(2s), "b");
}

TEST_F(Shortage, ABlockedVictimGivesWayToTheNextOnANewerView) {
  ASSERT_EQ(after(1s), "a");
  answer(Outcome::blocked);
  EXPECT_EQ(hear(0s), "");
  EXPECT_EQ(hear(), "b");
  answer(Outcome::failed);
  EXPECT_EQ(hear(Judge::reprieve), "a");
}

TEST_F(Shortage, AServerThatIsAwayCostsNoOtherPod) {
  ASSERT_EQ(after(1s), "a");
  answer(Outcome::unreachable);
  EXPECT_EQ(hear(), "");
  EXPECT_EQ(hear(1s), "a");
  EXPECT_EQ(hear(longest_answer), "a");
}

TEST_F(Shortage, ADryRunNamesItsVictimOnce) {
  ASSERT_EQ(after(1s), "a");
  answer(Outcome::dry_run);
  EXPECT_EQ(after(1h), "");
}

TEST_F(Shortage, APodThatIsLeavingAnywayIsHurriedInstead) {
  view.pods[3].standing = Standing::leaving;
  EXPECT_EQ(after(1s), "d");
}

TEST(MemoryThrottling, APodStalledAboveMemoryHighHasADeadline) {
  Trial trial;
  trial.holding("stalled", gib(1));
  trial.holding("bystander", gib(9));
  trial.view.overdrafts = {{"pod", mib(20), {{"stalled"}}}};
  EXPECT_EQ(trial.after(29s), "");
  EXPECT_EQ(trial.hear(1s), "stalled");
}

TEST(RssOveruse, IsOffByDefaultAndHeedsThePodsOwnThreshold) {
  for (const auto& [options, victims] :
       {std::pair{Options{}, ""}, {Options{.rules = {Rule::rss_overuse}}, "over strict"}}) {
    Trial trial{options};
    trial.holding("within", mib(1050));
    trial.holding("over", mib(1100));
    trial.holding("lenient", mib(1100)).rss_threshold = 2;
    trial.holding("strict", mib(600)).rss_threshold = 0.5;
    for (Candidate& pod : trial.view.pods) pod.memory_request = mib(1000);
    trial.holding("no-request", gib(9));
    EXPECT_EQ(trial.after(30s), victims);
  }
}

TEST(ReservedCpus, TheWaitStartsAgainAfterABreakAndTheRateIsLimited) {
  Trial trial;
  for (const char* name : {"a", "b", "c", "d", "e"}) trial.running(name, 1, 0).stranded = true;
  EXPECT_EQ(trial.after(20s), "");
  trial.view.pods[0].stranded = false;
  EXPECT_EQ(trial.hear(), "");
  trial.view.pods[0].stranded = true;
  EXPECT_EQ(trial.hear(10s), "b c d");
  trial.answer(Outcome::evicted);
  EXPECT_EQ(trial.hear(9s), "");
  EXPECT_EQ(trial.hear(1s), "e");
}

TEST(CpuPressure, EvictsOneOffenderAtATimeWhileSuppressionIsNotEnough) {
  Trial trial;
  const Suppression tight{0.99, {node1}, trial.view.at, true};
  trial.running("light", 1, 0.01).suppression = tight;
  trial.running("heavy", 1, 0.02).suppression = tight;
  trial.running("bystander", 1, 3);
  EXPECT_EQ(trial.after(29s), "");
  EXPECT_EQ(trial.hear(1s), "heavy");
  trial.answer(Outcome::evicted);
  trial.view.pods.erase(trial.view.pods.begin() + 1);
  EXPECT_EQ(trial.after(29s), "");
  EXPECT_EQ(trial.hear(1s), "light");
}

TEST(CpuPressure, SuppressionThatWorksEvictsOnlyWhatItStarvesForLong) {
  Trial trial;
  trial.running("starved", 1, 0.1).suppression = {0.9, {node0}, trial.view.at};
  trial.running("slowed", 1, 0.9).suppression = {0.1, {node1}, trial.view.at};
  EXPECT_EQ(trial.after(599s), "");
  EXPECT_EQ(trial.hear(1s), "");
  EXPECT_EQ(trial.hear(30s), "starved");
}

// Four CPUs are 3.5 busy, 1.5 of it reclaimed pods' own: a supply of 2, for requests of 12.
class Tolerance : public testing::Test, public Trial {
 protected:
  Tolerance() {
    busy(3.5);
    running("four", 4, 0.5).node = node1;
    running("eight", 8, 1).node = node1;
  }
};

TEST_F(Tolerance, TheLargestRequestGoesAndThatIsEnough) {
  EXPECT_EQ(after(299s), "");
  EXPECT_EQ(hear(1s), "eight");
  EXPECT_THAT(why(), HasSubstr("node 1 request 12 CPUs and can have 2: a rate of 6.00"));
  answer(Outcome::evicted);
  EXPECT_EQ(after(1h), "");
}

TEST_F(Tolerance, TheNextVictimDoesNotWaitAgainWhenTheFirstIsBlocked) {
  ASSERT_EQ(after(300s), "eight");
  answer(Outcome::blocked);
  EXPECT_EQ(hear(), "four");
}

TEST_F(Tolerance, APodThatLeavesIsForgottenThoughAVerdictIsAwaited) {
  ASSERT_EQ(after(300s), "eight");
  const Candidate four = view.pods.front();
  view.pods.erase(view.pods.begin());
  EXPECT_EQ(hear(), "");
  view.pods.push_back(four);
  answer(Outcome::blocked);
  EXPECT_EQ(after(299s), "eight");
}

TEST_F(Tolerance, APodMayTolerateLessButNotMore) {
  view.pods[0].tolerance = 1.5;
  view.pods[1].tolerance = 100;
  EXPECT_EQ(after(300s), "eight four");
}

TEST_F(Tolerance, EachNodeIsJudgedByItself) {
  view.pods[0].node = node0;
  view.pods[0].cpu_use = view.pods[1].cpu_use = {1500};
  EXPECT_EQ(after(1h), "");
}

TEST_F(Tolerance, NothingIsJudgedWithoutASample) {
  view.busy.reset();
  EXPECT_EQ(after(1h), "");
}

TEST(Spike, ProtectedPodsTakingEveryCpuForAWhileEvictNobody) {
  Trial trial;
  trial.running("batch", 1, 0).suppression = {0.99, {node0}, trial.view.at};
  trial.busy(4);
  EXPECT_EQ(trial.after(299s), "");
  trial.busy(1);
  trial.view.pods[0].suppression.reset();
  EXPECT_EQ(trial.after(1h), "");
}

TEST(Spike, APodBusyAtItsOwnLimitEvictsNobody) {
  Trial trial;
  trial.running("limited", 0.1, 0.1);
  trial.busy(0.1);
  EXPECT_EQ(trial.after(1h), "");
}

TEST(CpuSatisfaction, ReleasesRequestsUpToTheUpperBound) {
  // Requests of 8. Half of it can be had in the first case, so 8 * 80% - 4 must go.
  for (const auto& [use, busy, victims] :
       {std::tuple{2.0, 4.0, "greedy"}, {1.0, 2.0, ""}, {0.1, 3.5, "greedy modest"}}) {
    Trial trial{{.rules = {Rule::cpu_satisfaction}}};
    trial.running("modest", 5, use);
    trial.running("greedy", 3, use);
    trial.busy(busy);
    EXPECT_EQ(trial.after(30s), victims);
  }
}

}  // namespace
}  // namespace qrmd::eviction
