#include <gmock/gmock.h>

#include "host/eviction/door.h"
#include "host/eviction/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "host/qrm/registration.pb.h"
#include "host/rpc/client.h"
#include "host/scratch_folder.h"
#include "tests/support/machines.h"

namespace qrmd::eviction {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// A short length-delimited field, written by hand so that the field numbers are checked.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

// A Kubernetes pod with a name, a UID and a spec.
std::string pod(const std::string& uid, bool terminating = false) {
  return field(1, field(1, "name") + field(5, uid) + (terminating ? field(9, "\x08\x01") : "")) +
         field(2, field(10, "node"));
}

// The test is Katalyst's agent.
class EvictionDoor : public testing::Test {
 protected:
  wire::Nominations poll(const std::vector<std::string>& pods) {
    wire::ActivePods request;
    for (const auto& bytes : pods) request.add_pods(bytes);
    return agent.call<wire::Nominations>(service + "GetEvictPods", request).value();
  }
  void evict(const std::string& uid, std::optional<std::chrono::seconds> grace = {}) {
    door->evict({{Rule::cpu_pressure}, {uid}, "default", "name", "why"}, grace,
                [this](const Answer& answer) { outcomes.push_back(answer.outcome); });
  }

  const std::string service = "/evictionplugin.v1alpha1.EvictionPlugin/";
  ScratchFolder folder;
  Readiness readiness;
  std::vector<Outcome> outcomes;
  std::unique_ptr<Outlet> door = must(open_door(folder.path(), readiness));
  rpc::Client agent{folder.path() / "qrmd-eviction.sock"};
};

TEST_F(EvictionDoor, RegistersAndNeverReportsAThreshold) {
  const auto info =
      agent.call<qrm::wire::PluginInfo>(qrm::registration_method("GetInfo"), wire::Nothing{})
          .value();
  EXPECT_EQ(info.type(), "EvictionPlugin");
  EXPECT_THAT(info.supported_versions(), ElementsAre("v1alpha1"));
  for (const char* method : {"GetToken", "ThresholdMet", "GetTopEvictionPods"}) {
    EXPECT_EQ(agent.call<wire::Nothing>(service + method, wire::Nothing{}).value().ByteSizeLong(),
              0);
  }
}

TEST_F(EvictionDoor, SaysSoUntilTheAgentCalls) {
  evict("a");
  EXPECT_THAT(outcomes, ElementsAre(Outcome::unreachable));
  EXPECT_TRUE(readiness.notes().contains("eviction-plugin"));
  EXPECT_EQ(poll({pod("a")}).pods_size(), 0);
  EXPECT_TRUE(readiness.notes().empty());
}

TEST_F(EvictionDoor, ReturnsTheVictimWholeAndLeavesItsGracePeriodAlone) {
  poll({});
  evict("b");
  EXPECT_EQ(poll({pod("a"), "\xff not a pod", pod("b")}).SerializeAsString(),
            field(1, field(1, pod("b")) + field(2, "cpu-pressure: why") + "\x20\x01"));
  EXPECT_EQ(poll({pod("a"), pod("b", true)}).pods_size(), 0);
  EXPECT_THAT(outcomes, ElementsAre(Outcome::evicted));
}

TEST_F(EvictionDoor, HurriesAnUrgentVictim) {
  poll({});
  evict("a", 1s);
  EXPECT_THAT(poll({pod("a")}).SerializeAsString(), testing::HasSubstr(field(3, "\x08\x01")));
  poll({});
  EXPECT_THAT(outcomes, ElementsAre(Outcome::evicted));
}

TEST_F(EvictionDoor, GivesUpOnAPodThatTheAgentKeepsOrDoesNotList) {
  poll({});
  evict("kept");
  evict("unlisted");
  for (const int nominations : {1, 1, 0}) EXPECT_EQ(poll({pod("kept")}).pods_size(), nominations);
  EXPECT_THAT(outcomes, ElementsAre(Outcome::failed, Outcome::failed));
}

TEST_F(EvictionDoor, TakesAListBeyondGrpcsUsualLimit) {
  poll({});
  evict("a");
  EXPECT_EQ(poll({std::string(8 << 20, 'x'), pod("a")}).pods_size(), 1);
}

}  // namespace
}  // namespace qrmd::eviction
