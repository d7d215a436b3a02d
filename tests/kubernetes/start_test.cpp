#include "tests/support/api_server.h"
#include "tests/support/commands.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;

class Start : public DaemonTest {
 protected:
  void SetUp() override {}

  std::string complaint() {
    EXPECT_ANY_THROW(start());
    EXPECT_EQ(daemon.process().wait(), 2);
    return daemon.process().output();
  }
};

TEST_F(Start, ASimulatedMachineIgnoresTheClusterThatItRunsIn) {
  auto command = daemon.command({"--topology", sixteen_cpus});
  command.insert(command.begin(), {"env", "KUBERNETES_SERVICE_HOST=127.0.0.1",
                                   "KUBERNETES_SERVICE_PORT=" + api().admin().port});
  const ChildProcess in_a_pod{command, daemon.folder() / "pod.log"};
  ASSERT_TRUE(eventually([&] { return in_a_pod.output().contains("ready with"); }));
  EXPECT_THAT(in_a_pod.output(), Not(HasSubstr("kubernetes:")));
  EXPECT_THAT(get("/metrics").body, Not(HasSubstr("qrmd_kubernetes")));
}

TEST_F(Start, AMissingKubeconfigIsAnError) {
  flags["--kubeconfig"] = daemon.folder() / "missing";
  EXPECT_THAT(complaint(), HasSubstr("No such file"));
}

TEST_F(Start, ANodeNameCannotWidenTheWatch) {
  flags["--kubeconfig"] = api().kubeconfig();
  flags["--node-name"] = "a,spec.nodeName!=b";
  EXPECT_THAT(complaint(), HasSubstr("the node name"));
}

TEST_F(Start, TheDoctorAsksTheServerForTheNodeAndForOurRights) {
  api().start();
  const auto examine = [&](const std::string& kubeconfig) {
    auto command = daemon.command(
        {"--topology", sixteen_cpus, "--kubeconfig", kubeconfig, "--node-name", "patient"});
    command.at(1) = "doctor";
    return run_program(command);
  };
  EXPECT_THAT(examine(api().kubeconfig()).output, HasSubstr("the cluster has no node"));
  api().send(Verb::create, "/api/v1/nodes", {{"metadata", {{"name", "patient"}}}});
  const Ran sound = examine(api().kubeconfig());
  EXPECT_EQ(sound.status, 0) << sound.output;

  const std::string accounts = "/api/v1/namespaces/default/serviceaccounts";
  api().send(Verb::create, accounts, {{"metadata", {{"name", "unbound"}}}});
  const Json token = api().send(Verb::create, accounts + "/unbound/token", Json::object());
  const auto unbound = daemon.folder() / "kubeconfig";
  put_file(unbound, fmt::format(R"(
current-context: c
contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "{}", certificate-authority: "{}"}}}}]
users: [{{name: u, user: {{token: {}}}}}])",
                                api().admin().url(), api().admin().authority.file.native(),
                                token["status"]["token"].dump()));
  EXPECT_THAT(examine(unbound).output, HasSubstr("it may not list pods"));
}

}  // namespace
}  // namespace qrmd
