#include <fstream>

#include "tests/support/commands.h"
#include "tests/support/daemon.h"
#include "tests/support/nri_runtime.h"

// `qrmd status`, `qrmd explain` and the page, against the real daemon.

namespace qrmd {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Operator : public DaemonTest {
 protected:
  std::vector<std::string> command(std::vector<std::string> words) const {
    words.insert(words.begin(), "./qrmd");
    words.insert(words.end(), {"--state-dir", daemon.state_dir()});
    return words;
  }
  Ran qrmd(const std::vector<std::string>& words) const { return run_program(command(words)); }
  Json explained(const std::string& pod) const {
    return qrmd({"explain", pod, "-o", "json"}).json();
  }

  // The document, once its script has drawn it.
  std::string page_in_chromium() const {
    std::vector<std::string> words{"chromium",
                                   "--headless",
                                   "--disable-gpu",
                                   "--disable-quic",
                                   "--no-first-run",
                                   "--disable-background-networking",
                                   "--disable-component-update",
                                   "--disable-sync",
                                   "--enable-logging=stderr",
                                   "--virtual-time-budget=1000",
                                   "--dump-dom",
                                   "--user-data-dir=" + (daemon.folder() / "browser").native(),
                                   url_of(daemon.address())};
    if (geteuid() == 0) words.emplace_back("--no-sandbox");
    return run_program(words).output;
  }
};

std::size_t count_of(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_F(Operator, StatusShowsWhatTheKubeletWasTold) {
  const auto db = admit(TestPod{"db", "dedicated", 2}.bound());
  admit(TestPod{"web", "shared", 1});
  const Json node = qrmd({"status", "-o", "json"}).json();
  EXPECT_EQ(node.at("pods").at(0).at("ownCpus"), db.cpus.list());
  EXPECT_EQ(node.at("pods").at(1).at("containers").at(0).at("cpus"), now("web").cpus.list());
  EXPECT_EQ(node.at("reservedCpus"), "0,8");

  const Ran status = qrmd({"status"});
  EXPECT_EQ(status.status, 0);
  EXPECT_THAT(status.output,
              AllOf(HasSubstr("16 CPUs, 4 NUMA nodes, 2 pods: 1 dedicated, 1 shared\n"),
                    HasSubstr("## "), HasSubstr(" aa "), HasSubstr("pool share")));
}

TEST_F(Operator, TheDaemonIsFoundByItsFileThoughThatHasGoneBad) {
  admit(TestPod{"web", "shared", 1});
  const auto file = daemon.folder() / "config";
  std::ofstream{file} << "stateDir: " << daemon.state_dir();
  EXPECT_THAT(run_program({"./qrmd", "status", "--config", file}).output, StartsWith("16 CPUs"));

  std::ofstream{file} << "cpu.reserve: 1\nstate_dir: " << daemon.state_dir();
  const Ran status = run_program({"./qrmd", "status", "--config", file});
  EXPECT_EQ(status.status, 0);
  EXPECT_THAT(status.output, AllOf(HasSubstr("config:1: unknown key"), HasSubstr("1 pod")));

  std::ofstream{file} << "cpu: [";
  EXPECT_THAT(qrmd({"explain", "web", "--config", file}).output,
              AllOf(HasSubstr("not valid YAML"), HasSubstr("State:  placed")));
}

TEST_F(Operator, OnlyATerminalGetsColourAndNotUnderNoColor) {
  const auto on_terminal = [&](const std::string& setting) {
    const auto line = fmt::format("{}", fmt::join(command({"status"}), " "));
    return run_program({"env", "TERM=xterm", setting, "script", "-qc", line, "/dev/null"}).output;
  };
  EXPECT_THAT(on_terminal("NO_COLOR="), HasSubstr("\x1b[1msocket 0"));
  EXPECT_THAT(on_terminal("NO_COLOR=1"), AllOf(HasSubstr("socket 0"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(qrmd({"status"}).output, Not(HasSubstr("\x1b")));
}

TEST_F(Operator, WatchFollowsTheNodeAcrossARestart) {
  ChildProcess watch{command({"status", "--watch"}), daemon.folder() / "watch"};
  const auto shows = [&](const char* text) {
    return eventually([&] { return watch.output().contains(text); });
  };
  ASSERT_TRUE(shows("No pods."));
  start();
  admit(TestPod{"newcomer", "shared", 1});
  EXPECT_TRUE(shows("newcomer"));
  EXPECT_EQ(watch.stop(SIGINT), 0);
}

TEST_F(Operator, TheSocketIsItsOwnersAloneAndItsAbsenceIsExplained) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(daemon.state_dir() / "control.sock").permissions(),
            perms::owner_read | perms::owner_write);
  daemon.process().stop(SIGKILL);
  EXPECT_THAT(qrmd({"status"}).output, HasSubstr("has ended"));
  start();
  daemon.process().stop(SIGTERM);
  const Ran status = qrmd({"status"});
  EXPECT_EQ(status.status, 1);
  EXPECT_THAT(status.output, AllOf(HasSubstr("control.sock"), HasSubstr("--state-dir")));
}

TEST_F(Operator, ExplainTellsHowAPodWasReadAndWhatARestartKeeps) {
  const auto db = admit(TestPod{"db", "dedicated", 2}.bound().annotated("token", "secret"));
  const std::string told = qrmd({"explain", "default/db"}).output;
  EXPECT_THAT(told, AllOf(HasSubstr("qos_level: dedicated_cores\n    gives class=dedicated\n"),
                          HasSubstr("gives binding=node\n"),
                          HasSubstr("got CPUs " + db.cpus.list()), Not(HasSubstr("secret"))));
  start();
  const Json after = explained("db");
  EXPECT_EQ(after.at("rules").at("binding"), "node");
  EXPECT_EQ(after.at("containers").at(0).at("cpus"), db.cpus.list());
  EXPECT_FALSE(after.contains("keys"));
  EXPECT_THAT(after.at("notes").dump(), HasSubstr("not remembered"));
}

TEST_F(Operator, ARefusedPodIsExplainedThoughNoLedgerHasIt) {
  const auto refused = kubelet->admit(TestPod{"huge", "dedicated", 99});
  ASSERT_FALSE(refused);
  EXPECT_EQ(explained("huge").at("state"), "refused");
  EXPECT_EQ(explained("huge").at("events").back().at("message"), refused.error().message);

  ASSERT_FALSE(kubelet->admit(TestPod{"typo", "shared", 1}.annotated("qrmd.io/l3-domain", "1")));
  const Json key = explained("typo").at("keys").back();
  EXPECT_EQ(key.at("key"), "qrmd.io/l3-domain");
  EXPECT_THAT(key.at("fault").get<std::string>(), HasSubstr("the nearest is qrmd.io/l3-domains"));
}

TEST_F(Operator, AnEvictionIsExplainedByItsRuleAndOutcome) {
  flags["--config"] = daemon.folder() / "config";
  std::ofstream{flags["--config"]} << "eviction.patience: 100ms";
  start();
  admit(TestPod{"batch", "reclaimed", 1});
  admit(TestPod{"owner", "dedicated", 14});
  std::string told;
  EXPECT_TRUE(eventually([&] { return (told = explained("batch").dump()).contains("spared"); }));
  EXPECT_THAT(told, AllOf(HasSubstr("rule reserved-cpus"), HasSubstr("CPUs 0,8"),
                          HasSubstr("outcome: unavailable"), HasSubstr("default/owner")));
}

TEST_F(Operator, OverNriAContainerThatWaitsIsExplained) {
  flags.insert({{"--mode", "nri"}, {"--nri-socket", daemon.folder() / "nri.sock"}});
  NriRuntime runtime{flags["--nri-socket"]};
  ASSERT_TRUE(daemon.start(flag_words()));
  must(runtime.create(NriPod{"db"}, 15));
  const Json db = explained("db");
  EXPECT_EQ(db.at("keys").at(0).at("gave").at("class"), "dedicated");
  EXPECT_EQ(db.at("events").back().at("kind"), "waiting");
  EXPECT_THAT(db.at("containers").at(0).dump(), HasSubstr("it asks for 15 dedicated CPUs"));
  EXPECT_THAT(qrmd({"status"}).output, HasSubstr("pool share, waiting"));
}

TEST_F(Operator, AnAmbiguousNameListsItsPodsAndARebornOneMeansTheLatest) {
  const auto admit_as = [&](const char* uid, const char* name_space) {
    TestPod pod{"web", "shared", 1};
    pod.description.uid = {uid};
    pod.description.name_space = name_space;
    admit(pod);
  };
  admit_as("first", "shop");
  must(kubelet->remove({"first"}));
  admit_as("second", "shop");
  EXPECT_EQ(explained("web").at("uid"), "second");
  EXPECT_EQ(explained("web").at("earlierUids"), Json::array({"first"}));
  EXPECT_EQ(explained("first").at("state"), "removed");

  admit_as("third", "blog");
  const Ran ambiguous = qrmd({"explain", "web"});
  EXPECT_EQ(ambiguous.status, 1);
  EXPECT_THAT(ambiguous.output, HasSubstr("blog/web, shop/web"));
  EXPECT_THAT(qrmd({"explain", "web", "-n", "blog"}).output, HasSubstr("third"));
  EXPECT_THAT(qrmd({"explain", "wbe"}).output, HasSubstr("did you mean shop/web?"));
}

TEST_F(Operator, ThePagesDataLeavesOutWhatOnlyTheOwnerMaySee) {
  admit(TestPod{"db", "dedicated", 2}.bound());
  ASSERT_FALSE(kubelet->admit(TestPod{"huge", "dedicated", 99}));
  const Json node = Json::parse(get("/node.json").body);
  Json db = Json::parse(R"({"uid": "db", "namespace": "default", "name": "db", "class": "dedicated",
      "containers": [{"name": "main", "class": "dedicated", "requestedMemory": 1073741824}]})");
  db["ownCpus"] = now("db").cpus.list();
  EXPECT_EQ(node.at("pods"), Json::array({db}));
  EXPECT_THAT(node.dump(), Not(HasSubstr("huge\"")));
}

TEST_F(Operator, TheBrowserDrawsEveryCpuAndHostileNamesStayTextEverywhere) {
  const std::string markup = R"(<img src=x onerror="document.title='hit'"></td>)";
  const std::string controls = "a\x1b[2J\nforged line\r\"\xe2\x80\xae\xc2\x9b";
  std::string everywhere;
  for (const std::string& name : {markup, controls}) {
    TestPod pod{name, "dedicated", 2};
    pod.with({name, Role::sidecar}, 0, {}).annotated("katalyst.kubewharf.io/" + name, name);
    must(kubelet->admit(pod));
    EXPECT_FALSE(
        kubelet->admit(TestPod{name + "2", "shared", 1}.annotated("qrmd.io/" + name, name)));
    for (const std::string& wanted : {name, name + "2"}) {
      const Ran told = qrmd({"explain", wanted});
      EXPECT_EQ(told.status, 0);
      everywhere += told.output + qrmd({"explain", wanted, "-o", "json"}).output;
    }
  }
  const std::string status = qrmd({"status"}).output;
  EXPECT_THAT(status, AllOf(HasSubstr(markup), HasSubstr(R"(a\x1b[2J\x0aforged line)")));
  everywhere += status + qrmd({"status", "-o", "json"}).output + get("/metrics").body +
                get("/node.json").body + daemon.process().output();
  for (const char* raw : {"\x1b", "\r", "\nforged", "\xe2\x80\xae", "\xc2\x9b"}) {
    EXPECT_THAT(everywhere, Not(HasSubstr(raw)));
  }

  if (run_program({"chromium", "--version"}).status == 127) GTEST_SKIP() << "no chromium in PATH";
  const std::string page = page_in_chromium();
  EXPECT_EQ(count_of(R"(<span class="cpu )", page), 16) << page;
  EXPECT_EQ(count_of(R"(<span class="cpu reserved)", page), 2);
  EXPECT_EQ(count_of(R"(<span class="cpu owned)", page), 4);
  EXPECT_THAT(page, HasSubstr(R"(default/&lt;img src=x onerror="document.title='hit'"&gt;)"));
  EXPECT_THAT(page, HasSubstr(R"(a\x1b[2J\x0aforged line)"));
  EXPECT_THAT(page, HasSubstr("<title>qrmd</title>"));
  EXPECT_THAT(page, Not(HasSubstr(":CONSOLE")));  // No script error, and no breach of the policy.
}

}  // namespace
}  // namespace qrmd
