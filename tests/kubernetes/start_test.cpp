#include "tests/support/api_server.h"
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

}  // namespace
}  // namespace qrmd
