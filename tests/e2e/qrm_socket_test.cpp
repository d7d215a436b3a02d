#include "host/qrm/plugin.pb.h"
#include "host/qrm/registration.pb.h"
#include "host/rpc/unix_socket.h"
#include "tests/support/daemon.h"

namespace qrmd::qrm {
namespace {

using std::filesystem::perms;
using testing::ElementsAre;
using testing::HasSubstr;

class QrmSocket : public DaemonTest {
 protected:
  std::filesystem::path socket(Resource resource = Resource::cpu) const {
    return socket_path(daemon.plugin_dir(), resource);
  }
  void notify_failure() {
    wire::RegistrationStatus status;
    status.set_error("no such resource");
    must(kubelet->link(Resource::cpu)
             .call<wire::Empty>(registration_method("NotifyRegistrationStatus"), status));
  }
};

TEST_F(QrmSocket, EachIntroducesItsResourceToAClientWhoseAuthorityIsAPath) {
  for (const std::string name : {"cpu", "memory"}) {
    const auto path = daemon.plugin_dir() / ("qrmd-" + name + ".sock");
    rpc::Client client{path, path};
    const auto info = must(
        client.call<wire::PluginInfo>("/pluginregistration.Registration/GetInfo", wire::Empty{}));
    EXPECT_EQ(info.type(), "ResourcePlugin");
    EXPECT_EQ(info.name(), name);
    EXPECT_THAT(info.supported_versions(), ElementsAre("v1alpha1"));

    const auto options = must(client.call<wire::Options>(
        "/resourceplugin.v1alpha1.ResourcePlugin/GetResourcePluginOptions", wire::Empty{}));
    EXPECT_FALSE(options.pre_start_required());
    EXPECT_TRUE(options.with_topology_alignment());
    EXPECT_TRUE(options.need_reconcile());
    EXPECT_EQ(status(path).permissions(), perms::owner_read | perms::owner_write);
  }
}

TEST_F(QrmSocket, ComesBackEachTimeItIsDeleted) {
  for (const Resource resource : {Resource::cpu, Resource::memory, Resource::cpu}) {
    ASSERT_TRUE(remove(socket(resource)));
    ASSERT_TRUE(serves_a_new_kubelet());
    EXPECT_EQ(status(socket(resource)).permissions(), perms::owner_read | perms::owner_write);
  }
  EXPECT_TRUE(kubelet->reconcile()) << "the old connections stay";
}

TEST_F(QrmSocket, ComesBackWhenItsFolderIsDeletedOrMoved) {
  // The daemon may make a socket again before the folder has gone.
  std::error_code not_empty;
  ASSERT_TRUE(eventually([&] { return remove_all(daemon.plugin_dir(), not_empty), !not_empty; }));
  ASSERT_TRUE(serves_a_new_kubelet());
  rename(daemon.plugin_dir(), daemon.folder() / "elsewhere");
  ASSERT_TRUE(serves_a_new_kubelet());
  remove(socket());
  EXPECT_TRUE(serves_a_new_kubelet()) << "the new folder is watched too";
}

TEST_F(QrmSocket, IsMadeAgainAfterAFailureNoticeAndLaterEachTime) {
  const auto old = daemon.folder() / "old.sock";
  create_hard_link(socket(), old);
  notify_failure();
  EXPECT_THAT(get("/readyz").body, HasSubstr("degraded qrm-cpu: the kubelet did not register"));
  EXPECT_EQ(metric(R"(qrmd_degraded{component="qrm-cpu"})"), 1);
  ASSERT_TRUE(eventually([&] { return !rpc::connect_to(old) && rpc::connect_to(socket()); }));

  notify_failure();
  EXPECT_THAT(daemon.process().output(), HasSubstr("again in 500 ms"));
  EXPECT_THAT(daemon.process().output(), HasSubstr("again in 1000 ms"));
  EXPECT_TRUE(serves_a_new_kubelet());
  EXPECT_EQ(metric(R"(qrmd_degraded{component="qrm-cpu"})"), std::nullopt);
}

TEST_F(QrmSocket, ListsEveryPodFromItsFirstAnswer) {
  admit(TestPod{"db", "dedicated", 2}.bound());
  const auto before = node();
  daemon.process().stop(SIGKILL);

  const ChildProcess again{daemon.command(flag_words()), daemon.folder() / "log"};
  rpc::Outcome<std::map<PodUid, Assignments>> first;
  ASSERT_TRUE(eventually([&] { return (first = kubelet->reconcile()).has_value(); }));
  EXPECT_EQ(*first, before);
}

TEST_F(QrmSocket, OutlivesAClientThatSpeaksNoGrpc) {
  const Descriptor stranger = must(rpc::connect_to(socket()));
  const std::string_view request = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
  ASSERT_EQ(write(stranger.get(), request.data(), request.size()), std::ssize(request));
  EXPECT_TRUE(serves_a_new_kubelet());
}

}  // namespace
}  // namespace qrmd::qrm
