#include <fcntl.h>
#include <sys/mman.h>

#include <future>

#include "metrics/cgroup_use.h"
#include "reactors/cgroups/pages.h"
#include "reactors/cgroups/pod_tree.h"
#include "tests/cgroups/writer_test.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

constexpr Bytes cached = mib(24);

void hold_anonymous(Bytes amount) {
  std::ignore = mmap(nullptr, static_cast<std::size_t>(amount.value), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

template <class Base>
class WithMemory : public Base {
 protected:
  using Base::tree;

  ~WithMemory() override { std::filesystem::remove(file_); }

  // Clean page cache, from the holes of a file that is not in tmpfs.
  void fill_cache(const std::string& cgroup) {
    std::ofstream{file_}.close();
    std::filesystem::resize_file(file_, cached.value);
    // An earlier reclaim may still be at work.
    ASSERT_TRUE(eventually([&] {
      tree.run(cgroup, [&] { std::ifstream{file_}.ignore(cached.value); });
      return charged(cgroup) >= cached;
    }));
  }
  void fill_anonymous(const std::string& cgroup, Bytes amount) {
    tree.accepts(cgroup, tree.v2 ? "memory.swap.max" : "memory.swappiness", 0);
    tree.run(cgroup, [&] { hold_anonymous(amount); });
  }

  Bytes charged(const std::string& cgroup) const { return charged_memory(tree.at(cgroup)).value(); }
  bool cache_is_dropped(const std::string& cgroup) const { return charged(cgroup) < mib(12); }
  bool limited(const std::string& cgroup, std::string_view file) const {
    return to_number(tree.read(cgroup, file)).value_or(INT64_MAX) < gib(1024).value;
  }
  bool lives(const std::string& cgroup) const {
    return !processes_of(tree.at(cgroup), "memory").empty();
  }
  // Why the knob is rejected, or "taken".
  std::string_view advise(const KnobSetting& setting) {
    const auto rejected = this->writer->advise({setting});
    return rejected.empty() ? "taken" : to_string(rejected.front().obstacle);
  }

 private:
  std::filesystem::path file_ = "/var/tmp" / tree.root().filename();
};
using Memory = WithMemory<WriterTest>;
using Knobs = WithMemory<WriterTest>;
using NumaMemory = WithMemory<NumaWriterTest>;

MemoryAdvice headroom(Bytes bytes) { return {.headroom = ByNode<Bytes>{{NumaId{0}, bytes}}}; }

TEST_F(Memory, IsReclaimedOnRequestFromReclaimedPodsOnly) {
  const auto [job_pod, job] = create("besteffort", "job");
  const auto [web_pod, web] = create("burstable", "web");
  start();
  apply(pod("job", reclaimed(), 1));
  apply(pod("web", shared(), 0.5));
  await_repair();
  fill_cache(job);
  writer->reclaim(PodUid{"job"}, cached);
  EXPECT_BECOMES(cache_is_dropped(job), true);
  fill_cache(job);
  writer->reclaim(NumaId{0}, cached);
  EXPECT_BECOMES(cache_is_dropped(job), true);

  fill_cache(web);
  writer->reclaim(PodUid{"web"}, cached);
  writer->reclaim(NumaId{0}, cached);
  await_repair();
  EXPECT_GE(charged(web), cached);
}

TEST_F(Memory, ABudgetTakesCacheFirstAndOnlyOnceTheNodeIsOverIt) {
  const auto [job_pod, job] = create("besteffort", "job");
  create("besteffort", "quiet");
  fill_cache(job);
  options.settings.memory_budgets = true;
  start();
  apply(pod("job", reclaimed(), 0.5, mib(16)));
  apply(pod("quiet", reclaimed(), 0.5, mib(48)));
  apply(headroom(mib(64)));
  await_repair();
  EXPECT_GE(charged(job), cached);
  apply(Remove{{"quiet"}});
  apply(headroom(mib(16)));
  EXPECT_BECOMES(charged(job) <= mib(16), true);
  EXPECT_FALSE(limited(job_pod, tree.memory_max));
}

TEST_F(Memory, WhatCannotBeReclaimedIsHeldUntilTheDeadlineAndNeverKilled) {
  const auto [job_pod, job] = create("besteffort", "job");
  fill_anonymous(job, mib(32));
  options.settings.memory_budgets = true;
  options.settings.memory_high_deadline = 1h;
  start();
  apply(pod("job", reclaimed(), 1));
  apply(headroom(mib(16)));
  EXPECT_BECOMES(limited(job_pod, "memory.high"), tree.v2);
  options.settings.memory_high_deadline = 1s;
  writer->reconfigure(options.settings);
  EXPECT_BECOMES(limited(job_pod, "memory.high"), false);
  EXPECT_BECOMES(metric("qrmd_cgroups_over_memory_budget"), 1);
  EXPECT_FALSE(limited(job_pod, tree.memory_max));
  EXPECT_TRUE(lives(job));
  apply(headroom(gib(1)));
  EXPECT_BECOMES(metric("qrmd_cgroups_over_memory_budget"), 0);
}

TEST_F(Memory, AnAdvisedLimitIsSetOnlyWhenTheContainerFitsUnderIt) {
  const auto [job_pod, job] = create("besteffort", "job");
  fill_anonymous(job, mib(32));
  start();
  apply(pod("job", reclaimed(), 1));
  apply(MemoryAdvice{.limits = {{{{"job"}, "main"}, mib(8)}}});
  EXPECT_BECOMES(readiness.notes()["cgroup-writes"].contains("cannot be reclaimed"), true);
  EXPECT_FALSE(limited(job, tree.memory_max));
  EXPECT_TRUE(lives(job));
  apply(MemoryAdvice{.limits = {{{{"job"}, "main"}, mib(64) + Bytes{1}}}});
  EXPECT_BECOMES(tree.read(job, tree.memory_max), "67108864");
  apply(Expire{Resource::memory});
  EXPECT_BECOMES(limited(job, tree.memory_max), false);
}

TEST_F(Knobs, StandUntilTheirAdviceIsWithdrawn) {
  const std::string tier = "kubepods/besteffort";
  start();
  EXPECT_EQ(advise({Knob::cgroup_config, "/" + tier, MilliCpu{400}}), "taken");
  EXPECT_EQ(advise({Knob::memory_limit_in_bytes, "/" + tier, mib(64)}), "taken");
  for (const KnobSetting& setting :
       {KnobSetting{Knob::memory_high, tier, mib(32)}, KnobSetting{Knob::swap_max, tier, false}}) {
    EXPECT_EQ(advise(setting), tree.v2 ? "taken" : "unsupported");
  }
  EXPECT_BECOMES(tree.quota(tier), "40000 100000");
  EXPECT_BECOMES(tree.read(tier, tree.memory_max), "67108864");
  if (tree.v2) {
    EXPECT_BECOMES(tree.read(tier, "memory.high") + " " + tree.read(tier, "memory.swap.max"),
                   "33554432 0");
  }

  writer->withdraw_advice(Resource::memory);
  for (const auto* file : {tree.memory_max, "memory.high", "memory.swap.max"}) {
    EXPECT_BECOMES(limited(tier, file), false);
  }
  EXPECT_EQ(tree.quota(tier), "40000 100000");
  EXPECT_EQ(advise({Knob::cgroup_config, tier, {}}), "taken");
  EXPECT_BECOMES(tree.quota(tier), none);
}

TEST_F(Knobs, FreeTheMemoryOfAContainerOrACgroup) {
  const auto [job_pod, job] = create("besteffort", "job");
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  fill_cache(job);
  EXPECT_EQ(advise({Knob::drop_cache, ContainerId{{"job"}, "gone"}, true}), "absent");
  EXPECT_EQ(advise({Knob::drop_cache, ContainerId{{"job"}, "main"}, true}), "taken");
  EXPECT_BECOMES(cache_is_dropped(job), true);

  fill_cache(job);
  ASSERT_EQ(advise({Knob::memory_offloading, job_pod, cached}), tree.v2 ? "taken" : "unsupported");
  if (!tree.v2) return;
  EXPECT_BECOMES(cache_is_dropped(job), true);

  fill_cache(job);
  tree.end_processes();
  tree.remove(job);
  EXPECT_EQ(advise({Knob::dying_memcg_reclaim, "/sys/fs/cgroup/" + job_pod, true}), "taken");
  EXPECT_BECOMES(cache_is_dropped(job_pod), true);
}

TEST_F(Knobs, ReachOnlyBelowThePodsCgroup) {
  const ScratchFolder root;
  for (const auto* name : {"system", "kubepods", "kubepods/besteffort", "kubepods-other/x"}) {
    put_file(root.path() / name / "cpu.max", none);
  }
  put_file(root.path() / "cgroup.controllers", "cpu");
  std::filesystem::create_directory_symlink(root.path() / "system", root.path() / "kubepods/link");
  options.root = root.path();
  start();
  for (const std::string path : {"", "/", "/system", "/kubepods", "/kubepods/", "/kubepods/.",
                                 "/kubepods/../system", "/kubepods/besteffort/..", "/kubepods/link",
                                 "/kubepods-other/x", "/sys/fs/cgroup/system"}) {
    EXPECT_EQ(advise({Knob::cgroup_config, path, MilliCpu{1}}), "outside") << path;
  }
  EXPECT_EQ(advise({Knob::cgroup_config, "/kubepods/besteffort-7", MilliCpu{1}}), "absent");
  EXPECT_EQ(advise({Knob::cgroup_config, "/kubepods//besteffort/", MilliCpu{1}}), "taken");
  writer.reset();
}

TEST_F(Memory, AFirstPinThatHadToWaitIsNoDrift) {
  const ScratchFolder root;
  const Cgroup cgroup{root.path(), "poddb", true};
  put_file(path_of(cgroup, "cpuset.mems"), "");
  node.emplace(two_cpus, Settings{});
  apply(pinned("db", "1"));
  CgroupFiles files{false, registry, readiness};
  PodTree pod_tree{{"db"}, cgroup, files};
  Chores chores;
  const auto repair_twice_behind_other_work = [&] {
    std::promise<void> asked;
    std::atomic<bool> done = false;
    chores.post("other work", [waiting = asked.get_future().share()] {
      waiting.wait();
      return false;
    });
    for (int repair = 0; repair < 2; ++repair) {
      pod_tree.settle_mems({node->snapshot()}, PodTree::Effort::repair, chores);
    }
    chores.post("last", [&] { return done.exchange(true); });
    asked.set_value();
    EXPECT_BECOMES(done.load(), true);
    EXPECT_EQ(text_of(cgroup, "cpuset.mems"), "0");
  };
  repair_twice_behind_other_work();
  EXPECT_EQ(metric("qrmd_cgroup_drift_total"), 0);
  put_file(path_of(cgroup, "cpuset.mems"), "0-1");
  repair_twice_behind_other_work();
  EXPECT_EQ(metric("qrmd_cgroup_drift_total"), 1);
}

TEST_F(NumaMemory, PagesFollowAContainerToItsNewNode) {
  const auto [db_pod, db] = create("", "db");
  tree.write(db, "cpuset.mems", "0");
  fill_anonymous(db, mib(32));
  ASSERT_GE(used_memory(tree.at(db)).value()[NumaId{0}], mib(30));
  start(guest_machine);
  apply(pinned("db", "4-5"));
  EXPECT_BECOMES(tree.mems(db), "1");
  EXPECT_BECOMES(used_memory(tree.at(db)).value()[NumaId{1}] >= mib(30), true);
}

TEST_F(NumaMemory, AnAdvisorMovesPagesOffANode) {
  const auto [web_pod, web] = create("burstable", "web");
  tree.write(web, "cpuset.cpus", "0");
  fill_anonymous(web, mib(32));
  ASSERT_GE(used_memory(tree.at(web)).value()[NumaId{0}], mib(30));
  start(guest_machine);
  apply(pod("web", shared(), 1));
  await_repair();
  const Balance balance{NumaId{0}, {NumaId{1}}, {{{{"web"}, "main"}, node_list("1")}}, mib(16)};
  EXPECT_EQ(advise({Knob::balance_numa_memory, "", balance}), "taken");
  EXPECT_BECOMES(used_memory(tree.at(web)).value()[NumaId{1}] >= mib(30), true);
}

}  // namespace
}  // namespace qrmd
