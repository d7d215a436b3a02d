#include <sys/stat.h>

#include "tests/cgroups/writer_test.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using Pinning = WriterTest;
using Throttling = WriterTest;
using CpuBudgets = WriterTest;

Throttles cap(const std::string& uid, std::int64_t millis) {
  return {{{uid}, {.cpu = MilliCpu{millis}}}};
}

TEST_F(Pinning, SharedPodsLeaveAPinnedPodsCpuAndReturnAfterIt) {
  const auto [web_pod, web] = create("burstable", "web");
  const auto [db_pod, db] = create("", "db");
  const auto [stranger_pod, stranger] = create("burstable", "stranger");
  options.settings.repair_interval = 1h;
  options.container_ids = nullptr;
  start();
  apply(pod("web", shared(), 0.5));
  apply(pinned("db", "1"));
  EXPECT_BECOMES(tree.cpus(db), "1");
  EXPECT_BECOMES(tree.cpus(web), "0");
  apply(Remove{{"db"}});
  EXPECT_BECOMES(tree.cpus(web), "0-1");
  EXPECT_EQ(tree.cpus(stranger), tree.cpus("kubepods"));
}

TEST_F(Pinning, ACgroupMadeLongAfterAdmissionIsNoticedWithoutAScan) {
  options.settings.repair_interval = 1h;
  start();
  apply(pinned("db", "1"));
  std::this_thread::sleep_for(6s);  // Past the looks that follow admission, which nothing shows.
  const auto [db_pod, db] = create("", "db");
  EXPECT_BECOMES(tree.cpus(db), "1");
}

TEST_F(Pinning, ARuntimeCanStillMakeAContainerWithEveryCpu) {
  const auto [db_pod, db] = create("", "db");
  start();
  apply(pinned("db", "1"));
  EXPECT_BECOMES(tree.cpus(db), "1");
  tree.make(db_pod + "/next");
  EXPECT_TRUE(tree.accepts(db_pod + "/next", "cpuset.cpus", "0-1"));
  EXPECT_BECOMES(tree.read(db_pod + "/next", "cpuset.cpus"), "1");
}

TEST_F(Pinning, ATreeMovesToCpusThatItHadNoneOf) {
  const auto [db_pod, db] = create("", "db");
  tree.make(db + "/inner");
  for (const auto& name : {db + "/inner", db, db_pod}) {
    tree.write(name, "cpuset.cpus", "0");
  }
  tree.run(db + "/inner");
  start();
  apply(pinned("db", "1"));
  EXPECT_BECOMES(tree.cpus(db + "/inner") + tree.cpus(db), "11");
  EXPECT_EQ(metric("qrmd_cgroup_failures_total"), 0);
}

TEST_F(Pinning, ContainersAreToldApartByTheRuntimesIdsUnderSystemdNames) {
  const std::string slice = "kubepods.slice/kubepods-poda_b.slice";
  const auto app = slice + "/cri-containerd-idapp.scope";
  const auto logs = slice + "/crio-idlogs.scope";
  const auto monitor = slice + "/crio-conmon-idapp.scope";
  for (const auto& name : {app, logs, monitor}) tree.make(name);
  tree.set_quota(app, 100'000);
  tree.set_quota(logs, 50'000);
  tree.set_quota(slice, 150'000);
  start();
  apply(pod("a-b", guaranteed(),
            {container("app", 1), container("logs", 0.5, gib(1), Role::sidecar)}));
  await_repair();
  EXPECT_THAT((std::vector{tree.cpus(app), tree.cpus(logs)}),
              testing::UnorderedElementsAre("0", "1"));
  EXPECT_EQ(tree.cpus(monitor), tree.cpus("kubepods"));
  EXPECT_EQ(tree.quota(app), none);
  EXPECT_EQ(tree.quota(slice), none);
  EXPECT_EQ(tree.quota(logs), "50000 100000");
}

TEST_F(Pinning, APinnedPodIsNeverThrottledAndStaysSoAfterAStop) {
  const auto [db_pod, db] = create("", "db", 100'000);
  start();
  apply(pinned("db", "1"));
  EXPECT_BECOMES(tree.quota(db_pod) + tree.quota(db), std::string{none} + none);
  tree.run(db, [] {
    for (const auto end = std::chrono::steady_clock::now() + 300ms;
         std::chrono::steady_clock::now() < end;) {
    }
  });
  EXPECT_EQ(number_after(tree.read(db, "cpu.stat"), "nr_throttled"), 0);
  writer.reset();
  EXPECT_EQ(tree.cpus(db), "1");
  EXPECT_EQ(tree.quota(db), none);

  apply(Remove{{"db"}});
  start();
  EXPECT_BECOMES(tree.quota(db_pod) + " " + tree.quota(db), "100000 100000 100000 100000");
}

TEST_F(Pinning, AQuotaReturnsWhenItsCpuGetsASecondOwner) {
  const auto [db_pod, db] = create("", "db", 100'000);
  start(two_cpus, {.max_ref_count = 2});
  apply(pinned("db", "1"));
  EXPECT_BECOMES(tree.quota(db), none);
  apply(pinned("other", "1"));
  EXPECT_BECOMES(tree.quota(db_pod) + " " + tree.quota(db), "100000 100000 100000 100000");
}

TEST_F(Pinning, DriftIsRepairedAndCountedAndOtherwiseNothingIsWritten) {
  const auto [db_pod, db] = create("", "db", 100'000);
  tree.write(db, tree.weight, 77);
  start();
  apply(pinned("db", "1"));
  await_repair();
  EXPECT_TRUE(eventually([&] {
    const double writes = metric("qrmd_cgroup_writes_total");
    await_repair();
    return metric("qrmd_cgroup_writes_total") == writes;
  }));
  EXPECT_EQ(metric("qrmd_cgroup_drift_total"), 0);

  tree.write(db, "cpuset.cpus", "0-1");
  EXPECT_BECOMES(metric("qrmd_cgroup_drift_total"), 1);
  EXPECT_EQ(tree.read(db, "cpuset.cpus"), "1");
  EXPECT_EQ(tree.read(db, tree.weight), "77");
}

TEST_F(Pinning, ACgroupThatGoesAndComesAgainIsANewOne) {
  const auto [db_pod, db] = create("", "db");
  std::atomic<int> news = 0;
  start();
  writer->on_pod_cgroups([&] { ++news; });
  apply(pinned("db", "1"));
  for (int life = 0; life < 10; ++life) {
    tree.remove(db_pod);
    create("", "db");
    EXPECT_BECOMES(tree.cpus(db), "1");
  }
  await_repair();
  struct stat folder{};
  ASSERT_EQ(stat(tree.at(db_pod).folder("cpu").c_str(), &folder), 0);
  EXPECT_EQ(writer->pod_cgroups()->at({"db"}).id, folder.st_ino);
  EXPECT_GT(news, 0);
  writer->on_pod_cgroups({});
}

TEST_F(Pinning, AParentThatWithholdsTheCpusIsReportedAndTheQuotaStays) {
  tree.write("kubepods/burstable", "cpuset.cpus", "0");
  const auto [db_pod, db] = create("burstable", "db", 100'000);
  start();
  apply(pinned("db", "1"));
  await_repair();
  EXPECT_THAT(readiness.notes()["cgroup-writes"], testing::HasSubstr("poddb"));
  EXPECT_EQ(tree.quota(db), "100000 100000");
  tree.write("kubepods/burstable", "cpuset.cpus", "0-1");
  EXPECT_BECOMES(tree.cpus(db), "1");
  EXPECT_BECOMES(readiness.notes().size(), 0U);
}

TEST_F(Pinning, APodWithNoContainerNeedsNoCpusetController) {
  if (!tree.v2) GTEST_SKIP() << "this needs cgroup v2";
  tree.make("kubepods/burstable/poddb");
  tree.write("kubepods/burstable", "cgroup.subtree_control", "-cpuset");
  start();
  apply(pinned("db", "1"));
  await_repair();
  EXPECT_EQ(metric("qrmd_cgroup_failures_total"), 0);
  tree.make("kubepods/burstable/poddb/idmain");
  EXPECT_BECOMES(tree.cpus("kubepods/burstable/poddb/idmain"), "1");
}

TEST_F(Pinning, ABurstIsAShareOfTheQuota) {
  const auto [web_pod, web] = create("burstable", "web", 80'000);
  start();
  apply(pod("web", shared(), 0.5));
  apply(SetTraits{{"web"},
                  {.enhancements = {{"cpu_burst_policy", "static"}, {"cpu_burst_percent", "50"}}}});
  EXPECT_BECOMES(tree.read(web, tree.burst), "40000");
  apply(SetTraits{{"web"}, {}});
  EXPECT_BECOMES(tree.read(web, tree.burst), "0");
}

TEST_F(Throttling, IsInTheKernelWhenTheCallReturnsAndSparesProtectedPods) {
  const auto [job_pod, job] = create("besteffort", "job");
  const auto [web_pod, web] = create("besteffort", "web");
  start();
  apply(pod("job", reclaimed(), 1));
  apply(pod("web", shared(), 0));
  await_repair();
  const Throttle throttle{MilliCpu{250}, 10ms, cpu_list("0")};
  writer->set_throttles({{{"job"}, throttle}, {{"web"}, throttle}});
  EXPECT_EQ(tree.quota(job_pod), "2500 10000");
  EXPECT_EQ(tree.cpus(job), "1");
  EXPECT_EQ(tree.quota(web_pod), none);
  EXPECT_EQ(tree.cpus(web), "0-1");
  writer->set_throttles({});
  EXPECT_EQ(tree.quota(job_pod), none);
  EXPECT_EQ(tree.cpus(job), "0-1");
}

TEST_F(Throttling, EndsWhenThePodLeavesTheLedger) {
  const auto [job_pod, job] = create("besteffort", "job");
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles({{{"job"}, {MilliCpu{250}, 10ms, cpu_list("0")}}});
  apply(Remove{{"job"}});
  EXPECT_BECOMES(tree.quota(job_pod) + " on " + tree.cpus(job), "max 100000 on 0-1");
}

TEST_F(Throttling, ThatIsRefusedLeavesTheContainerItsOwnLimit) {
  const auto [job_pod, job] = create("burstable", "job", 120'000);
  tree.make(job + "/inner");
  if (!tree.v2) tree.set_quota(job + "/inner", 120'000);
  options.settings.repair_interval = 1h;
  start();
  apply(pod("job", reclaimed(), 1));
  EXPECT_BECOMES(writer->pod_cgroups()->size(), 1);
  writer->set_throttles({{{"job"}, {MilliCpu{250}, 20ms}}});
  EXPECT_BECOMES(tree.quota(job), "120000 100000");  // The writer's thread may be trying again.
}

TEST_F(Throttling, NeverEmptiesACpusetNorAsksForLessThanAMillisecond) {
  const auto [job_pod, job] = create("besteffort", "job");
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles({{{"job"}, {.cpu = MilliCpu{5}, .keep_off = cpu_list("0-1")}}});
  EXPECT_EQ(tree.quota(job_pod), "1000 200000");
  EXPECT_EQ(tree.cpus(job), "0-1");
  writer->set_throttles(cap("job", 0));
  EXPECT_EQ(tree.quota(job_pod), "1000 1000000");
  EXPECT_EQ(metric("qrmd_cgroup_failures_total"), 0);
}

TEST_F(Throttling, GoesBelowAPodsOwnQuotaAndBurstAndLetsItsContainersRestart) {
  const auto [job_pod, job] = create("burstable", "job", 150'000);
  const std::string capped = tree.v2 ? job_pod : job;
  tree.write(capped, tree.burst, 100'000);
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles(cap("job", 200));
  EXPECT_EQ(tree.quota(capped), "20000 100000");
  tree.make(job_pod + "/next");
  EXPECT_NO_THROW(tree.set_quota(job_pod + "/next", 150'000));
  tree.remove(job_pod + "/next");
  await_repair();
  const double failures = metric("qrmd_cgroup_failures_total");  // It may have met one half gone.

  writer->set_throttles(cap("job", 9000));
  EXPECT_EQ(tree.quota(capped), "150000 100000");
  EXPECT_EQ(tree.read(capped, tree.burst), "100000");
  EXPECT_EQ(metric("qrmd_cgroup_failures_total"), failures);
}

TEST_F(Throttling, LetsTheFirstContainerWithALimitStart) {
  const auto [job_pod, sandbox] = create("burstable", "job");
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles(cap("job", 200));
  const std::string limited = job_pod + "/limited";
  tree.make(limited);
  EXPECT_NO_THROW(tree.set_quota(limited, 150'000));
  EXPECT_BECOMES(tree.quota(tree.v2 ? job_pod : limited), "20000 100000");
}

TEST_F(Throttling, SurvivesAnotherWriterWhoseQuotaThenBecomesThePodsOwn) {
  const auto [job_pod, job] = create("besteffort", "job");
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles(cap("job", 200));
  tree.set_quota(job_pod, -1);
  EXPECT_BECOMES(tree.quota(job_pod), "20000 100000");
  EXPECT_EQ(metric("qrmd_cgroup_drift_total"), 1);

  tree.set_quota(job_pod, 70'000);
  EXPECT_BECOMES(tree.quota(tree.v2 ? job_pod : job), "20000 100000");
  writer->set_throttles({});
  EXPECT_EQ(tree.quota(job_pod), "70000 100000");
  EXPECT_EQ(tree.quota(job), none);
}

TEST_F(Throttling, EndsWithACleanStop) {
  const auto [job_pod, job] = create("besteffort", "job");
  tree.write(job_pod, tree.weight, 2);
  start();
  apply(pod("job", reclaimed(), 1));
  await_repair();
  writer->set_throttles({{{"job"}, {.cpu = MilliCpu{100}, .keep_off = cpu_list("1")}}});
  EXPECT_EQ(tree.read(job_pod, "cpu.idle"), "1");
  writer.reset();
  EXPECT_EQ(tree.quota(job_pod), none);
  EXPECT_EQ(tree.cpus(job), "0-1");
  EXPECT_EQ(tree.read(job_pod, "cpu.idle"), "0");
  EXPECT_EQ(tree.read(job_pod, tree.weight), "2");
}

TEST_F(Throttling, EndsAfterAKillAndARestart) {
  const auto [job_pod, job] = create("burstable", "job", 150'000);
  const auto [left_pod, left] = create("besteffort", "left");
  node.emplace(two_cpus, Settings{});
  apply(pod("job", reclaimed(), 1));
  apply(pod("left", reclaimed(), 0.5));
  const pid_t first_run = fork();
  if (first_run == 0) {
    start();
    await_repair();
    const Throttle throttle{MilliCpu{100}, 20ms, cpu_list("1")};
    writer->set_throttles({{{"job"}, throttle}, {{"left"}, throttle}});
    raise(SIGKILL);
  }
  ASSERT_EQ(waitpid(first_run, nullptr, 0), first_run);
  ASSERT_EQ(tree.quota(tree.v2 ? job_pod : job), "2000 20000");
  ASSERT_EQ(tree.quota(left_pod), "2000 20000");

  apply(Remove{{"left"}});
  start();
  EXPECT_BECOMES(tree.quota(job_pod) + " " + tree.quota(job), "150000 100000 150000 100000");
  EXPECT_BECOMES(tree.cpus(job), "0-1");
  EXPECT_BECOMES(tree.quota(left_pod), none);
}

TEST_F(Throttling, TheIdleClassLeavesEveryWeightThatOthersWriteWritable) {
  const auto [job_pod, job] = create("besteffort", "job");
  const auto [batch_pod, batch] = create("burstable", "batch");
  const std::string unstarted = "kubepods/besteffort/podunstarted";
  tree.make(unstarted);
  start();
  for (const auto* name : {"job", "batch", "unstarted"}) apply(pod(name, reclaimed(), 0.5));
  await_repair();
  EXPECT_EQ(tree.read(job_pod, "cpu.idle"), "1");
  for (const auto& name : {std::string{"kubepods/besteffort"}, job, batch_pod, unstarted}) {
    EXPECT_TRUE(tree.accepts(name, tree.weight, 2)) << name;
  }
  apply(Remove{{"job"}});
  EXPECT_BECOMES(tree.read(job_pod, "cpu.idle"), "0");
}

TEST_F(Throttling, ADryRunChangesNothing) {
  const auto [job_pod, job] = create("besteffort", "job");
  const auto [db_pod, db] = create("", "db", 100'000);
  options.dry_run = options.settings.cpu_budgets = true;
  start();
  apply(pod("job", reclaimed(), 0.5));
  apply(pinned("db", "1"));
  await_repair();
  writer->set_throttles(cap("job", 100));
  EXPECT_EQ(tree.quota(job_pod), none);
  EXPECT_EQ(tree.read(job_pod, "cpu.idle"), "0");
  EXPECT_EQ(tree.cpus(db), tree.cpus("kubepods"));
  EXPECT_EQ(tree.quota(db), "100000 100000");
  EXPECT_GT(metric("qrmd_cgroup_writes_withheld_total"), 0);
  EXPECT_TRUE(overlay.get()->empty());
}

CpuAdvice headroom(std::int64_t millis) {
  return {.headroom = ByNode<MilliCpu>{{NumaId{0}, MilliCpu{millis}}}};
}

TEST_F(CpuBudgets, AreSharedOutByRequestAndLeavePlainBestEffortPodsAlone) {
  const auto [small_pod, small] = create("besteffort", "small");
  const auto [large_pod, large] = create("besteffort", "large");
  options.settings.cpu_budgets = true;
  start();
  apply(pod("small", reclaimed(), 0.25));
  apply(pod("large", reclaimed(), 0.75));
  apply(headroom(1200));
  EXPECT_BECOMES(tree.quota(small_pod), "30000 100000");
  EXPECT_BECOMES(tree.quota(large_pod), "90000 100000");
  EXPECT_EQ(tree.quota("kubepods/besteffort"), none);
  apply(headroom(0));
  EXPECT_BECOMES(tree.quota(large_pod), "5000 100000");
}

TEST_F(CpuBudgets, GoOnANodesParentAboveAndBelowItsPodsOwnQuotas) {
  const auto [job_pod, job] = create("besteffort-0", "job", 100'000);
  const std::string parent = "kubepods/besteffort-0";
  options.settings.cpu_budgets = true;
  start();
  apply(pod("job", bound_reclaimed(), 1));
  apply(headroom(400));
  EXPECT_BECOMES(tree.quota(parent), "40000 100000");
  EXPECT_BECOMES(tree.read(parent, "cpu.idle"), "1");
  apply(headroom(1500));
  EXPECT_BECOMES(tree.quota(parent) + " " + tree.quota(job), "150000 100000 100000 100000");
  writer.reset();
  EXPECT_EQ(tree.quota(parent), none);
  EXPECT_EQ(tree.quota(job_pod), "100000 100000");
  EXPECT_EQ(metric("qrmd_cgroup_failures_total"), 0);
}

TEST_F(CpuBudgets, SpareAProtectedPodUnderANodesParent) {
  const auto [job_pod, job] = create("besteffort-0", "job");
  const auto [web_pod, web] = create("besteffort-0", "web", 100'000);
  options.settings.cpu_budgets = true;
  start();
  apply(pod("web", bound_shared(), 1));
  apply(pod("job", bound_reclaimed(), 1));
  apply(headroom(400));
  EXPECT_BECOMES(tree.quota(job_pod), "40000 100000");
  EXPECT_EQ(tree.quota("kubepods/besteffort-0"), none);
  EXPECT_EQ(tree.quota(web), "100000 100000");
}

TEST_F(NumaWriterTest, EachNodeHasItsOwnCpuBudget) {
  const auto [near_pod, near] = create("besteffort", "near");
  const auto [far_pod, far] = create("besteffort", "far");
  options.settings.cpu_budgets = true;
  start(guest_machine);
  apply(allocation(Resource::cpu, pod("near", bound_reclaimed(), 1), node_list("0")));
  apply(allocation(Resource::cpu, pod("far", bound_reclaimed(), 1), node_list("1")));
  apply(CpuAdvice{.headroom = ByNode<MilliCpu>{{NumaId{0}, {500}}, {NumaId{1}, {3000}}}});
  EXPECT_BECOMES(tree.quota(near_pod) + " on " + tree.cpus(near), "50000 100000 on 0-3");
  EXPECT_BECOMES(tree.quota(far_pod) + " on " + tree.cpus(far), "300000 100000 on 4-7");
}

}  // namespace
}  // namespace qrmd
