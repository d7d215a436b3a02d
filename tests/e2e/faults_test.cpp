#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <fstream>

#include "host/qrm/plugin.pb.h"
#include "host/rpc/server.h"
#include "host/rpc/unix_socket.h"
#include "tests/support/daemon.h"

// The real daemon on a bad disk, with a bad clock, and among bad clients.

namespace qrmd::qrm {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TestPod pinned(const std::string& name) { return TestPod{name, "dedicated", 1}.bound(); }

// The state folder is a file system of 2 MiB, which only this test and its daemon see.
class SmallDisk : public DaemonTest {
 protected:
  void SetUp() override {
    fs::create_directory(daemon.state_dir());
    mounted_ = unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, "") == 0 &&
               mount("small", daemon.state_dir().c_str(), "tmpfs", 0, "size=2m") == 0;
    if (!mounted_) GTEST_SKIP() << "a file system cannot be mounted here";
    start();
    first = admit(pinned("first"));
  }
  ~SmallDisk() override {
    if (mounted_) umount2(daemon.state_dir().c_str(), MNT_DETACH);
  }

  void remount(unsigned long options) {
    ASSERT_EQ(mount("", daemon.state_dir().c_str(), "", MS_REMOUNT | options, ""), 0);
  }
  void fill() const { std::ofstream{filler} << std::string(2 << 20, 'x'); }

  Assignment first;
  fs::path filler = daemon.state_dir() / "filler";

 private:
  bool mounted_ = false;
};

TEST_F(SmallDisk, WhenFullRefusesChangesKeepsAnsweringAndRecoversByItself) {
  fill();
  const auto refused = kubelet->admit(pinned("second"));
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr("full"));
  EXPECT_EQ(get("/readyz").status, 503);
  EXPECT_EQ(admit(pinned("first")), first) << "a repeat needs no write";
  EXPECT_EQ(node().size(), 1U);

  fs::remove(filler);
  const auto second = admit(pinned("second"));
  EXPECT_EQ(get("/readyz").status, 200);
  start();
  EXPECT_EQ(now("first"), first);
  EXPECT_EQ(now("second"), second);
}

TEST_F(SmallDisk, WhenFullStillLetsTheDaemonStartWithItsPods) {
  daemon.process().stop(SIGKILL);
  fill();
  start();
  EXPECT_EQ(now("first"), first);
}

TEST_F(SmallDisk, WhenReadOnlyStopsTheStartAndLosesNothing) {
  daemon.process().stop(SIGKILL);
  remount(MS_RDONLY);
  const auto started = daemon.start(flag_words());
  ASSERT_FALSE(started);
  EXPECT_THAT(started.error(), testing::ContainsRegex("state folder .*: Read-only file system"));
  remount(0);
  start();
  EXPECT_EQ(now("first"), first);
}

using Damage = DaemonTest;

TEST_F(Damage, ATruncatedOrOverwrittenStoreIsSetAsideAndPodsAreGrantedAgain) {
  const fs::path store = daemon.state_dir() / "ledger.db";
  const std::array<std::function<void()>, 3> damages{
      [&] { fs::resize_file(store, 5000); }, [&] { fs::resize_file(store, 0); },
      [&] { std::ofstream{store} << std::string(20'000, 'x'); }};
  int times = 0;
  for (const auto& damage : damages) {
    admit(pinned("db"));
    ASSERT_EQ(daemon.process().stop(SIGTERM), 0);
    damage();
    const auto size = fs::file_size(store);
    start();
    EXPECT_EQ(fs::file_size(fmt::format("{}.damaged-{}", store.native(), ++times)), size);
    EXPECT_EQ(admit(pinned("db")).cpus.size(), 1U);
  }
}

class ClockJump : public DaemonTest {
 protected:
  ClockJump() { flags["--topology"] = sixty_four_cpus; }
  void SetUp() override {
    if (!in_guest()) GTEST_SKIP() << "only the guest's clock may be set";
    start();
  }
  static void jump(std::chrono::days by) {
    timespec time{};
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += std::chrono::seconds{by}.count();
    ASSERT_EQ(clock_settime(CLOCK_REALTIME, &time), 0);
  }
};

TEST_F(ClockJump, BackOrForthMovesNoPodAndStallsNothing) {
  const auto db = admit(pinned("db"));
  for (const int days : {-400, 800, -400}) {
    jump(std::chrono::days{days});
    admit(pinned("passing"));
    must(kubelet->remove({"passing"}));
    EXPECT_EQ(now("db"), db);
    EXPECT_EQ(get("/readyz").status, 200);
  }
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
}

class BadClients : public DaemonTest {
 protected:
  Descriptor connect() const {
    std::expected<Descriptor, std::string> peer;
    const auto socket = daemon.plugin_dir() / "qrmd-cpu.sock";
    EXPECT_TRUE(eventually([&] { return (peer = rpc::connect_to(socket)).has_value(); }));
    return must(std::move(peer));
  }
  static bool hung_up(const Descriptor& peer) {
    std::array<char, 256> ignored{};
    return recv(peer.get(), ignored.data(), ignored.size(), 0) == 0;
  }
};

TEST_F(BadClients, ThatHangHoldNobodyUpAndPastTheLimitAreTurnedAway) {
  std::vector<Descriptor> silent;
  while (silent.size() < rpc::most_connections) silent.push_back(connect());
  EXPECT_TRUE(eventually([&] { return hung_up(silent.back()); }));
  EXPECT_EQ(admit(pinned("db")).cpus.size(), 1U);
  silent.clear();
  EXPECT_TRUE(serves_a_new_kubelet());
}

TEST_F(BadClients, ThatFloodAndVanishLeaveWholeGrantsOrNone) {
  const auto flood = [&](int client) {
    for (int round = 0; round < 40; ++round) {
      const TestPod pod{fmt::format("pod-{}-{}", client, round), "reclaimed", 0.01, mib(1)};
      rpc::Client link{daemon.plugin_dir() / "qrmd-cpu.sock"};
      (void)link.call<wire::Empty>(plugin_method("Allocate"),
                                   request_for(pod, pod.containers[0], Resource::cpu),
                                   {.timeout = std::chrono::milliseconds{1 + round % 8}});
    }
  };
  {
    std::vector<std::jthread> clients;
    for (int client = 0; client < 8; ++client) clients.emplace_back(flood, client);
    EXPECT_EQ(admit(pinned("db")).cpus.size(), 1U);
  }
  for (const auto& [uid, containers] : node()) EXPECT_FALSE(containers.at("main").cpus.empty());
  EXPECT_TRUE(serves_a_new_kubelet());
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
}

}  // namespace
}  // namespace qrmd::qrm
