#include <fcntl.h>
#include <sys/stat.h>

#include "state/descriptor.h"
#include "tests/support/commands.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Lifecycle = DaemonTest;

TEST_F(Lifecycle, AStopSignalRemovesTheSocketsAndKeepsThePods) {
  const auto given = admit(TestPod{"db", "dedicated", 2}.bound());
  for (const int signal : {SIGTERM, SIGINT}) {
    EXPECT_EQ(daemon.process().stop(signal), 0);
    EXPECT_TRUE(is_empty(daemon.plugin_dir()));
    start();
    EXPECT_EQ(now("db"), given);
  }
}

TEST_F(Lifecycle, ASecondDaemonIsRefusedWhateverItSharesAndTheFirstGoesOn) {
  const LocalDaemon other{"./qrmd"};
  const std::string address = to_string(daemon.address());
  for (const auto& [flag, shared, cause] :
       std::vector<std::array<std::string, 3>>{{"--state-dir", daemon.state_dir(), "another"},
                                               {"--plugin-dir", daemon.plugin_dir(), "another"},
                                               {"--http-address", address, "in use"}}) {
    auto command = other.command(flag_words());
    *std::next(std::ranges::find(command, flag)) = shared;
    const auto [status, output] = run_program(command);
    EXPECT_EQ(status, 1);
    EXPECT_THAT(output, HasSubstr(cause));
    EXPECT_TRUE(qrm::Kubelet{daemon.plugin_dir()}.register_plugins());
  }
}

TEST(Start, ASignalEndsItCleanlyWhileItWaitsForItsConfiguration) {
  const LocalDaemon daemon{"./qrmd"};
  const auto pipe = daemon.folder() / "config.yaml";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  ChildProcess process{daemon.command({"--topology", sixteen_cpus, "--config", pipe}),
                       daemon.folder() / "log"};
  Descriptor writer;
  ASSERT_TRUE(eventually([&] {
    writer = Descriptor{open(pipe.c_str(), O_WRONLY | O_NONBLOCK)};
    return static_cast<bool>(writer);
  }));
  EXPECT_EQ(process.stop(SIGTERM), 0);
}

TEST(Start, TheLogNamesThePortThatWasChosen) {
  const LocalDaemon daemon{"./qrmd"};
  auto command = daemon.command({"--topology", sixteen_cpus});
  *std::next(std::ranges::find(command, "--http-address")) = "127.0.0.1:0";
  const ChildProcess process{command, daemon.folder() / "log"};
  ASSERT_TRUE(eventually([&] { return process.output().contains("/metrics"); }));
  const std::string log = process.output();
  const auto from = log.find("127.0.0.1:");
  const HostPort address = must(parse_host_port(log.substr(from, log.find('/', from) - from)));
  ASSERT_NE(address.port, 0);
  EXPECT_EQ(fetch(address, "/healthz").value().body, "ok\n");
}

TEST(Start, AnotherMachinesTopologyNeedsFoldersOfItsOwn) {
  const ScratchFolder folder;
  for (const auto& [given, missing] :
       {std::pair{"--state-dir", "--plugin-dir"}, std::pair{"--plugin-dir", "--state-dir"}}) {
    // With no such topology, a daemon that missed the check would still not touch this machine.
    const auto [status, output] =
        run_program({"./qrmd", "run", "--topology", "absent.xml", given, folder.path()});
    EXPECT_EQ(status, 2);
    EXPECT_THAT(output, HasSubstr(fmt::format("{} must be given", missing)));
  }
}

TEST(CommandLine, TellsItsVersionAndCommands) {
  EXPECT_THAT(run_program({"./qrmd", "--version"}).output, ContainsRegex("^qrmd [0-9]+\\.[0-9]+"));
  EXPECT_THAT(run_program({"./qrmd", "run", "--help"}).output, HasSubstr("--reserved-cpus"));
  EXPECT_THAT(run_program({"./qrmd"}).output, HasSubstr("demo"));
  EXPECT_EQ(run_program({"./qrmd", "--unknown"}).status, 2);
}

TEST(CommandLine, AnUnknownCommandIsAnsweredWithTheRealOnes) {
  const auto [status, output] = run_program({"./qrmd", "stauts", "--watch"});
  EXPECT_EQ(status, 2);
  EXPECT_THAT(output, HasSubstr(R"(unknown command "stauts"; the nearest is status)"));
  EXPECT_THAT(output, HasSubstr("run, status, explain, doctor, demo, simulate"));
}

TEST(Demo, RunsAnywhereShowsEachPodAndLeavesNothingBehind) {
  const ScratchFolder folder;
  const auto [status, output] =
      run_program({"env", "-C", folder.path(), "TMPDIR=" + folder.path().string(),
                   std::filesystem::absolute("qrmd"), "demo"});
  EXPECT_EQ(status, 0) << output;
  for (const auto* row : {"L3 0 +## aa aa aa ", "a +database +main +dedicated +0 +1-3,33-35\n",
                          "web +server +shared", "batch +main +reclaimed", "/metrics"}) {
    EXPECT_THAT(output, ContainsRegex(row));
  }
  EXPECT_THAT(output, ContainsRegex("refused +giant"));
  EXPECT_THAT(output, ContainsRegex("render/main +[-,0-9]+ +-> +[0-9]+,[0-9]+\n"));
  EXPECT_THAT(output, Not(ContainsRegex("giant +main")));
  EXPECT_TRUE(is_empty(folder.path()));
}

}  // namespace
}  // namespace qrmd
