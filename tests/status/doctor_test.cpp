#include <fstream>

#include "host/doctor/findings.h"
#include "host/rpc/unix_socket.h"
#include "tests/support/commands.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Everything that the doctor looks at lies in the daemon's folder.
class Doctor : public DaemonTest {
 protected:
  void SetUp() override {}
  void TearDown() override {}

  Ran examine(std::vector<std::string> more = {}) const {
    std::vector<std::string> words = daemon.command(flag_words());
    words.at(1) = "doctor";
    words.insert(words.end(), more.begin(), more.end());
    return run_program(words);
  }

  // Such as "failed: what was seen; the remedy". The exit status must agree with the verdicts.
  std::string finding(const std::string& check) const {
    const Ran ran = examine({"-o", "json"});
    const auto report = ran.json();
    EXPECT_EQ(ran.status == 0, report.at("ok"));
    std::string text;
    for (const auto& found : report.at("checks")) {
      const auto of = [&](const char* key) { return found.value(key, ""); };
      EXPECT_EQ(of("remedy").empty(), of("verdict") == "ok" || of("verdict") == "skipped") << found;
      if (of("check") == check) text += of("verdict") + ": " + of("seen") + "; " + of("remedy");
    }
    return text;
  }

  fs::path put(const fs::path& name, const std::string& text) const {
    const fs::path file = daemon.folder() / name;
    fs::create_directories(file.parent_path());
    std::ofstream{file} << text;
    return file;
  }
};

TEST_F(Doctor, ASoundSetUpPassesAndIsLeftAsItWas) {
  const Ran ran = examine();
  EXPECT_EQ(ran.status, 0) << ran.output;
  EXPECT_THAT(ran.output, HasSubstr("0 failures"));
  EXPECT_TRUE(fs::is_empty(daemon.folder()));

  start();
  EXPECT_THAT(finding("daemon"), StartsWith("ok: it is running"));
  EXPECT_EQ(examine().status, 0);
  std::vector<std::string> second{"./qrmd", "doctor", "--state-dir", daemon.folder() / "other"};
  const auto first = daemon.command(flag_words());
  second.insert(second.end(), first.begin() + 4, first.end());
  EXPECT_THAT(run_program(second).output, HasSubstr("choose another with --http-address"));
}

TEST_F(Doctor, ABadConfigurationIsNamedWithItsLine) {
  flags["--config"] = put("config", "cpu:\n  reserve: 0\n");
  EXPECT_THAT(finding("configuration"), AllOf(HasSubstr(":2: "), HasSubstr("cpu.reserved")));
  EXPECT_EQ(examine().status, 2);
}

TEST_F(Doctor, TheKubeletsOwnPoliciesAndReserveAreCompared) {
  flags["--kubelet-dir"] = daemon.folder();
  put("cpu_manager_state", R"({"policyName": "none"})");
  put("config.yaml", "kind: KubeletConfiguration\r\nreservedSystemCPUs: \"0-1\"\r\n");
  EXPECT_THAT(finding("kubelet"), StartsWith("ok"));
  EXPECT_THAT(finding("reserve"), HasSubstr("set cpu.reserved to 0-1,8"));
  put("cpu_manager_state", R"({"policyName": "static"})");
  EXPECT_THAT(finding("kubelet"), AllOf(StartsWith("failed"), HasSubstr("cpuManagerPolicy")));
  EXPECT_EQ(examine().status, 1);
}

TEST_F(Doctor, SocketsAndFoldersAreTriedByMode) {
  put("state", "a file");
  EXPECT_THAT(finding("state-dir"), AllOf(StartsWith("failed"), HasSubstr("Not a directory")));
  fs::create_directory(daemon.plugin_dir());
  fs::permissions(daemon.plugin_dir(), fs::perms::all);
  EXPECT_THAT(finding("plugin-dir"), HasSubstr("chmod o-w"));
  const auto rival = must(rpc::listen_at(daemon.plugin_dir() / "qrm_cpu_plugin_dynamic.sock"));
  EXPECT_THAT(finding("plugin-dir"), StartsWith("failed: Katalyst"));

  flags["--mode"] = "nri";
  flags["--nri-socket"] = daemon.folder() / "nri.sock";
  EXPECT_EQ(finding("plugin-dir"), "");
  EXPECT_THAT(finding("nri"), AllOf(StartsWith("failed"), HasSubstr("disable = false")));
  const auto runtime = must(rpc::listen_at(flags["--nri-socket"]));
  EXPECT_THAT(finding("nri"), StartsWith("ok"));
}

TEST_F(Doctor, ACgroupRootNeedsItsControllers) {
  flags["--config"] = put("config", "cgroup.writeUnderTopology: true");
  flags["--cgroup-root"] = put("cgroup/cgroup.procs", "").parent_path();
  put("cgroup/cgroup.controllers", "cpuset cpu io\n");
  EXPECT_THAT(finding("cgroups"), AllOf(StartsWith("failed"), HasSubstr("no memory controller")));
  EXPECT_THAT(finding("pod-cgroups"), StartsWith("warning"));
  put("cgroup/cgroup.controllers", "cpuset cpu io memory\n");
  put("cgroup/kubepods.slice/cgroup.procs", "");
  EXPECT_THAT(finding("cgroups"), StartsWith("ok: v2"));
  EXPECT_THAT(finding("pod-cgroups"), StartsWith("ok"));
}

TEST_F(Doctor, AnApiServerThatDoesNotAnswerFails) {
  flags["--node-name"] = "node";
  flags["--kubeconfig"] = put("kubeconfig", kubeconfig_of_no_server());
  EXPECT_THAT(finding("api-server"), StartsWith("failed: http://127.0.0.1"));
}

TEST(Runtime, ItsVersionTellsWhetherItHasNri) {
  for (const auto& [runtime, verdict] : StringMap{{"containerd://1.6.20~ds1", "failed"},
                                                  {"containerd://1.7.9", "warning"},
                                                  {"containerd://1.7.27-k3s1", "ok"},
                                                  {"containerd://v2.1", "ok"},
                                                  {"cri-o://1.25.4", "failed"},
                                                  {"cri-o://1.34.0", "ok"},
                                                  {"docker://27.1.1", "warning"},
                                                  {"", "warning"}}) {
    EXPECT_EQ(to_string(doctor::judge_runtime(runtime).verdict), verdict) << runtime;
  }
}

}  // namespace
}  // namespace qrmd
