#include <fnmatch.h>

#include <fstream>
#include <regex>

#include "host/config/keys.h"
#include "host/reload/reach.h"
#include "metrics/kernel_file.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class Reload : public DaemonTest {
 protected:
  Reload() {
    write(file, "cpu.reserved: 0,8");
    flags = {{"--topology", sixteen_cpus}, {"--config", file}};
  }

  static void write(const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream{path} << text << "\n";
  }

  // Does it, and waits for a reload with this outcome.
  [[nodiscard]] bool leads_to(const std::string& outcome, const std::function<void()>& action) {
    const std::string series = "qrmd_config_reloads_total{outcome=\"" + outcome + "\"}";
    const auto before = metric(series);
    action();
    return eventually([&] { return metric(series) > before; });
  }
  [[nodiscard]] bool saving(const std::string& text, const std::string& outcome) {
    return leads_to(outcome, [&] { write(file, text); });
  }
  void hang_up() { kill(daemon.process().id(), SIGHUP); }
  bool logs(const std::string& text) {
    return eventually([&] { return daemon.process().output().contains(text); });
  }
  CpuSet reserved() { return cpu_list("0-15") - now("web").cpus; }

  const fs::path file = daemon.folder() / "etc/qrmd.yaml";
  const TestPod web{"web", "shared", 1};
};

TEST_F(Reload, FollowsEveryWayToSaveAFileAndKeepsThePodsAndSockets) {
  admit(web);
  const auto written = fs::last_write_time(daemon.plugin_dir());
  const fs::path beside = file.parent_path() / "new";
  const std::vector<std::function<void(const std::string&)>> ways{
      [&](const auto& text) { write(file, text); },
      [&](const auto& text) { write(beside, text), fs::rename(beside, file); },
      [&](const auto& text) { fs::rename(file, beside), write(file, text); },
      [&](const auto& text) { fs::remove_all(file.parent_path()), write(file, text); },
      [&](const auto& text) { write(file, text); },
  };
  for (std::size_t way = 0; way < ways.size(); ++way) {
    const std::string list = fmt::format("0-{}", way + 1);
    ASSERT_TRUE(leads_to("applied", [&] { ways[way]("cpu.reserved: " + list); })) << way;
    EXPECT_EQ(reserved(), cpu_list(list));
  }
  EXPECT_EQ(fs::last_write_time(daemon.plugin_dir()), written);
}

TEST_F(Reload, FollowsAConfigMap) {
  const fs::path volume = file.parent_path();
  const auto project = [&](const std::string& version, const std::string& text) {
    write(volume / version / "qrmd.yaml", text);
    fs::create_directory_symlink(version, volume / "..data_tmp");
    fs::rename(volume / "..data_tmp", volume / "..data");
  };
  project("..0", "cpu.reserved: 0");
  fs::remove(file);
  fs::create_symlink("..data/qrmd.yaml", file);
  start();
  admit(web);
  for (const int version : {1, 2}) {
    ASSERT_TRUE(leads_to("applied", [&] {
      project(fmt::format("..{}", version), fmt::format("cpu.reserved: {}", version));
      fs::remove_all(volume / fmt::format("..{}", version - 1));
    }));
    EXPECT_EQ(reserved(), cpu_list(std::to_string(version)));
  }
}

TEST_F(Reload, OfTheSameSettingsChangesNothing) {
  admit(TestPod{"db", "dedicated", 3}.bound());
  const auto before = node();
  EXPECT_TRUE(leads_to("unchanged", [&] { hang_up(); }));
  EXPECT_TRUE(
      saving("\xEF\xBB\xBF"
             "CPU:\r\n  reserved: [8, '0']\r",
             "unchanged"));
  EXPECT_EQ(node(), before);
}

TEST_F(Reload, RefusesABadFileWholeAndSaysWhyUntilItIsMended) {
  admit(web);
  for (const auto& [text, why] : std::vector<std::pair<std::string, std::string>>{
           {"cpu.reserved: 1\ncpu.maxRefCont: 2", "qrmd.yaml:2: unknown key"},
           {"cpu.reserved: 99", "qrmd.yaml:1: cpu.reserved: reserved CPUs 99 are not"},
           {"", "qrmd.yaml is empty"},
           {"cpu.reserved: 1\nadvisor.dir: a\ndryRun: true", "advisor.dir, dryRun needs a restart"},
           {"eviction.satisfactionUpperPercent: 5", "is below"}}) {
    ASSERT_TRUE(saving(text, "refused")) << text;
    EXPECT_EQ(get("/readyz").status, 200);
    EXPECT_THAT(get("/readyz").body, HasSubstr(why));
    EXPECT_EQ(reserved(), cpu_list("0,8"));
  }
  EXPECT_TRUE(leads_to("refused", [&] { fs::remove(file); }));
  ASSERT_TRUE(saving("{}", "applied"));
  EXPECT_THAT(get("/readyz").body, Not(HasSubstr("config")));
  EXPECT_EQ(reserved(), CpuSet{});
}

TEST_F(Reload, WaitsForAWriterToFinish) {
  admit(web);
  std::ofstream slow{file};
  slow << "cpu.reserved: 1" << std::flush;
  hang_up();
  ASSERT_TRUE(logs("is being written"));
  EXPECT_EQ(reserved(), cpu_list("0,8"));
  ASSERT_TRUE(leads_to("applied", [&] { slow << "0", slow.close(); }));
  EXPECT_EQ(reserved(), cpu_list("10"));
}

TEST_F(Reload, NamesThePodThatWouldLoseItsGrantAndGoesThroughOnceItHasLeft) {
  const auto given = admit(TestPod{"db", "dedicated", 2, gib(4)}.bound());
  admit(web);
  for (const std::string& text :
       {"cpu.reserved: " + given.cpus.list(), std::string{"memory.reserved: 20Gi"}}) {
    ASSERT_TRUE(saving(text, "refused"));
    EXPECT_THAT(get("/readyz").body, HasSubstr(R"(pod "default/db")"));
    EXPECT_EQ(now("db"), given);
  }
  ASSERT_TRUE(saving("cpu.reserved: " + (cpu_list("0-15") - given.cpus).list(), "refused"));
  EXPECT_THAT(get("/readyz").body, HasSubstr(R"(pod "default/web": no CPU is left)"));
  must(kubelet->remove({"db"}));
  EXPECT_TRUE(leads_to("applied", [&] { hang_up(); }));
  EXPECT_EQ(now("web").cpus, given.cpus);
}

TEST_F(Reload, SeesAChangeOfOneByte) {
  ASSERT_TRUE(saving("memory.reserved: 1500000000", "applied"));
  EXPECT_TRUE(saving("memory.reserved: 1500000001", "applied"));
}

TEST_F(Reload, SeesOptionsThatOnlyNewPodsFeel) {
  ASSERT_TRUE(saving("cpu: {reserved: '0,8', policyOptions: full-pcpus-only}", "applied"));
  TestPod odd{"odd", "dedicated", 3};
  odd.description.annotations.clear();
  odd.description.qos = KubernetesQos::guaranteed;
  EXPECT_FALSE(kubelet->admit(odd));
  ASSERT_TRUE(saving("cpu.reserved: 0,8", "applied"));
  EXPECT_EQ(admit(odd).cpus.size(), 3U);
}

TEST_F(Reload, RestartsThePartsThatUseAKeyAndUndoesAllIfOneFails) {
  const fs::path agent = daemon.folder() / "agent";
  const std::string fixed = fmt::format("eviction.katalystDir: {}\nadvisor.dir: {}\n",
                                        agent.string(), (daemon.folder() / "advisors").string());
  const std::string changed =
      fixed +
      "cpu.reserved: 1\nadvisor.interval: 1s\ncgroup.idleClass: false\n"
      "pressure.cpuWait: 2ms\nkubernetes.gracePeriod: 5s\neviction.through: katalyst";
  write(file, fixed + "cpu.reserved: 0");
  start();
  admit(web);

  write(agent, "a file is in the folder's way");
  ASSERT_TRUE(saving(changed, "refused"));
  EXPECT_EQ(reserved(), cpu_list("0"));

  fs::remove(agent);
  ASSERT_TRUE(leads_to("applied", [&] { hang_up(); }));
  EXPECT_TRUE(fs::is_socket(agent / "qrmd-eviction.sock"));
  ASSERT_TRUE(saving(fixed + "eviction.rules: []", "applied"));
  EXPECT_FALSE(fs::exists(agent / "qrmd-eviction.sock"));
  EXPECT_THAT(get("/readyz").body, Not(HasSubstr("eviction")));
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
}

TEST_F(Reload, WithoutAFileSaysSoAndGoesOn) {
  flags.erase("--config");
  start();
  hang_up();
  EXPECT_TRUE(logs("no --config file"));
  EXPECT_EQ(get("/readyz").status, 200);
}

TEST(ReloadManual, NamesTheKeysThatNeedNoRestart) {
  const std::string manual = read_kernel_file(SOURCE_DIR "docs/configuration.md").value();
  const auto start = manual.find("| Keys | What a change does |");
  const std::string table = manual.substr(start, manual.find("\n\n", start) - start);
  const std::regex code{"`([^`]+)`"};
  const std::vector<std::string> patterns{
      std::sregex_token_iterator{table.begin(), table.end(), code, 1}, {}};
  for (const ConfigKey& key : config_keys()) {
    const std::string name{key.name};
    const bool excepted = table.contains("but for `" + name + "`");
    const bool listed = std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
    EXPECT_EQ(listed && !excepted, reach_of(name) != Reach::restart) << name;
  }
}

}  // namespace
}  // namespace qrmd
