#include "host/supervisor/supervisor.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <thread>

#include "host/scratch_folder.h"
#include "host/supervisor/request_queue.h"
#include "plugins/cpu/policy.h"
#include "plugins/memory/policy.h"
#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::Each;
using testing::HasSubstr;
constexpr auto cpu = Resource::cpu;
constexpr auto memory = Resource::memory;

class FaultyCpuPolicy : public CpuPolicy {
 public:
  Result<std::unique_ptr<Bid>> bid(const Ask& ask) const override {
    if (faults.fetch_sub(1) > 0) throw std::runtime_error("planted fault");
    return CpuPolicy::bid(ask);
  }
  mutable std::atomic<int> faults = 0;
};

class Supervised : public testing::Test, public Observer {
 protected:
  Supervised() { supervisor->observe(*this); }
  void restarted(std::string_view actor) override { restarts.emplace_back(actor); }

  void granted_again(const PodUid& uid) override { repeats.push_back(uid.text); }

  std::unique_ptr<Supervisor> start() {
    return must(Supervisor::start(make_machine(large_machine),
                                  {cpu_policy, std::make_shared<MemoryPolicy>()}, folder.path()));
  }

  ScratchFolder folder;
  std::vector<std::string> restarts;
  std::vector<std::string> repeats;
  std::shared_ptr<FaultyCpuPolicy> cpu_policy = std::make_shared<FaultyCpuPolicy>();
  std::unique_ptr<Supervisor> supervisor = start();
};

TEST_F(Supervised, RequestOutlivesItsActor) {
  cpu_policy->faults = 1;
  const auto result = supervisor->ask(allocation(cpu, pod("db", dedicated(), 2)));
  ASSERT_TRUE(result);
  EXPECT_EQ((*result)->pods().find({"db"})->cpus().size(), 2);
  EXPECT_THAT(restarts, testing::ElementsAre("cpu"));
}

TEST_F(Supervised, ObserversHearOfARepeatThatChangesNothing) {
  const auto request = allocation(cpu, pod("db", dedicated(), 2));
  const auto first = supervisor->ask(request).value();
  EXPECT_EQ(supervisor->ask(request).value(), first);
  EXPECT_THAT(repeats, testing::ElementsAre("db"));
}

TEST_F(Supervised, MemoryKeepsAnsweringWhileCpuKeepsFailing) {
  constexpr int count = 20;
  cpu_policy->faults = 1'000'000;
  std::vector<std::string> failures;
  std::latch answered{count};
  for (int index = 0; index < count; ++index) {
    supervisor->submit(allocation(cpu, pod(fmt::format("c{}", index), dedicated(), 2)),
                       [&](const Result<SnapshotPtr>& result) {
                         failures.push_back(result ? "granted" : result.error().message);
                         answered.count_down();
                       });
    EXPECT_TRUE(
        supervisor->ask(allocation(memory, pod(fmt::format("m{}", index), dedicated(), 2))));
  }
  answered.wait();
  EXPECT_THAT(failures, Each(HasSubstr("planted fault")));
  EXPECT_THAT(restarts, Each("cpu"));
  EXPECT_EQ(supervisor->snapshot()->pods().size(), count);

  cpu_policy->faults = 0;
  EXPECT_TRUE(supervisor->ask(allocation(cpu, pod("m0", dedicated(), 2))));
}

TEST_F(Supervised, LedgerActorIsRestartedWithAllThatItAcknowledged) {
  ASSERT_TRUE(supervisor->ask(pod("before", dedicated(), 2)));
  // No door lets such a name through, and the store's JSON cannot hold it.
  EXPECT_EQ(supervisor->ask(pod("\xff", dedicated(), 2)).error().cause, Cause::internal);
  EXPECT_THAT(restarts, testing::AllOf(testing::Not(testing::IsEmpty()), Each("ledger")));
  ASSERT_TRUE(supervisor->ask(pod("after", dedicated(), 2)));
  supervisor.reset();
  EXPECT_EQ(start()->snapshot()->pods().size(), 2);
}

TEST_F(Supervised, RacingPoliciesLoseNoGrant) {
  constexpr int count = 90;
  std::atomic<int> granted = 0;
  const auto flood = [&](Resource resource, int offset) {
    for (int index = 0; index < count; ++index) {
      const int number = (index + offset) % count;
      const auto admit = pod(std::to_string(number), bound_dedicated(), 2);
      supervisor->submit(allocation(resource, admit, {static_cast<NumaId>(number % 8)}),
                         [&](const auto& result) { granted += result ? 1 : 0; });
    }
  };
  {
    const std::jthread one{flood, cpu, 0};
    const std::jthread other{flood, memory, 3};
  }
  supervisor.reset();
  EXPECT_EQ(granted, 2 * count);
  const auto snapshot = start()->snapshot();
  EXPECT_EQ(snapshot->tally().owners.at_least(1).size(), 2 * count);
  snapshot->pods().for_each([](const Pod& pod) { EXPECT_EQ(pod.memory.size(), 1); });
}

TEST_F(Supervised, RemovalFollowsThePodsEarlierRequests) {
  const auto ignore = [](const auto& /*result*/) {};
  for (int index = 0; index < 60; ++index) {
    const auto admit = pod(std::to_string(index), bound_dedicated(), 2);
    supervisor->submit(allocation(cpu, admit), ignore);
    supervisor->submit(allocation(memory, admit), ignore);
    supervisor->submit(Remove{admit.pod.uid}, ignore);
    if (index % 2 == 0) supervisor->submit(allocation(memory, admit), ignore);
  }
  supervisor.reset();
  const auto snapshot = start()->snapshot();
  EXPECT_EQ(snapshot->pods().size(), 30);
  EXPECT_TRUE(snapshot->tally().owners.at_least(1).empty());
}

TEST_F(Supervised, RequestsPastTheLimitAreRefusedWithoutWaitingTheirTurn) {
  std::latch actors_held{1};
  std::latch all_submitted{1};
  supervisor->submit(Remove{{"first"}}, [&](const auto& /*result*/) {
    actors_held.count_down();
    all_submitted.wait();
  });
  actors_held.wait();
  std::vector<std::string> answers;
  for (int count = 0; count < 4096 + 1; ++count) {
    supervisor->submit(Remove{}, [&](const Result<SnapshotPtr>& result) {
      answers.push_back(result ? "done" : result.error().message);
    });
  }
  all_submitted.count_down();
  supervisor.reset();
  EXPECT_EQ(answers.at(0), "4096 requests are already waiting");
  EXPECT_EQ(std::ranges::count(answers, "done"), 4096);
}

TEST(Limits, APodPastTheLastIsRefusedUntilOneLeaves) {
  TestNode node{large_machine};
  for (std::size_t count = 0; count < most_pods; ++count) {
    node.snapshot.put({.intent = {{std::to_string(count)}}});
  }
  EXPECT_THAT(node.apply(pod("web", shared(), 1)), HasSubstr("limit: the node already has 10000"));
  ASSERT_EQ(node.remove("0"), "ok");
  EXPECT_EQ(node.apply(pod("web", shared(), 1)), "ok");
}

TEST(Limits, AContainerPastTheLastIsRefused) {
  TestNode node{large_machine};
  std::vector<Container> containers;
  while (containers.size() < most_containers) {
    containers.push_back(container(std::to_string(containers.size()), 0.01, mib(1)));
  }
  ASSERT_EQ(node.apply(pod("web", shared(), containers)), "ok");
  EXPECT_THAT(node.apply(allocation(cpu, pod("web", shared(), 1))),
              HasSubstr("limit: it has more than 256 containers"));
}

TEST(RequestQueue, HoldsNewRequestsBackForOneThatLostARace) {
  RequestQueue queue;
  for (const auto& [uid, actor] : {std::pair{"a", 0U}, {"b", 1U}, {"c", 0U}}) {
    queue.add({.request = std::make_shared<const Request>(Remove{{uid}}), .actor = actor});
  }
  auto* winner = queue.start_next();
  auto* loser = queue.start_next();
  loser->lost_race = true;
  queue.finish(*winner);
  EXPECT_EQ(queue.start_next(), nullptr);
  queue.finish(*loser);
  EXPECT_NE(queue.start_next(), nullptr);
}

}  // namespace
}  // namespace qrmd
