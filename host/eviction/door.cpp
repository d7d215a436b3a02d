#include "host/eviction/door.h"

#include <mutex>

#include "host/eviction/plugin.pb.h"
#include "host/qrm/registration.h"
#include "state/refusal.h"

namespace qrmd::eviction {
namespace {

constexpr auto component = "eviction-plugin";
// The agent never says what came of a nomination. A pod that outlives so many is not going.
constexpr int most_offers = 2;

void say_nothing(std::string_view /*request*/, const rpc::CallPtr& call) {
  call->reply(wire::Nothing{});
}

class Door final : public Outlet {
 public:
  explicit Door(Readiness& readiness) : readiness_(readiness) {}

  std::expected<void, std::string> open(const std::filesystem::path& folder) {
    const std::string service = "/evictionplugin.v1alpha1.EvictionPlugin/";
    // Victims are chosen already, so no threshold is ever reported for the agent to choose by.
    rpc::Methods methods{{service + "GetToken", say_nothing},
                         {service + "ThresholdMet", say_nothing},
                         {service + "GetTopEvictionPods", say_nothing},
                         {service + "GetEvictPods",
                          rpc::taking<wire::ActivePods>(std::bind_front(&Door::poll, this))}};
    readiness_.degraded(component, "Katalyst's agent has not called yet");
    auto server =
        qrm::serve_plugin({folder / "qrmd-eviction.sock", "EvictionPlugin", "qrmd-eviction",
                           "Katalyst's agent", component, largest_pod_list},
                          std::move(methods), readiness_);
    if (!server) return failure(server);
    server_ = std::move(*server);
    return {};
  }

  void evict(const Verdict& verdict, std::optional<std::chrono::seconds> grace,
             Done done) override {
    const std::scoped_lock lock{mutex_};
    const Instant now = Steady::now();
    if (!polled_ || now - *polled_ > longest_answer) {
      done({Outcome::unreachable, "Katalyst's agent is not calling"});
      return;
    }
    waiting_[verdict.uid] = {fmt::format("{}: {}", verdict.complaint.rule, verdict.why), grace,
                             std::move(done), now + longest_answer};
  }

 private:
  struct Victim {
    std::string reason;
    std::optional<std::chrono::seconds> grace;
    Done done;
    Instant stale_at;
    int offers = 0;
  };

  void poll(const wire::ActivePods& active, const rpc::CallPtr& call) {
    readiness_.recovered(component);
    const std::scoped_lock lock{mutex_};
    polled_ = Steady::now();
    auto unlisted = std::exchange(waiting_, {});
    std::erase_if(unlisted, [&](const auto& entry) { return entry.second.stale_at <= *polled_; });

    wire::Nominations reply;
    for (const std::string& bytes : active.pods()) {
      wire::PodHead pod;
      if (unlisted.empty() || !pod.ParseFromString(bytes)) continue;
      auto entry = unlisted.extract({pod.metadata().uid()});
      if (!entry) continue;
      Victim& victim = entry.mapped();
      if (victim.offers > 0 && pod.metadata().has_deletion_timestamp()) {
        victim.done({Outcome::evicted});
      } else if (victim.offers++ == most_offers) {
        victim.done({Outcome::failed, "Katalyst's agent left it running"});
      } else {
        nominate(bytes, victim, *reply.add_pods());
        waiting_.insert(std::move(entry));
      }
    }
    for (const auto& [uid, victim] : unlisted) {
      victim.done(victim.offers > 0 ? Answer{Outcome::evicted}
                                    : Answer{Outcome::failed, "Katalyst's agent does not list it"});
    }
    call->reply(reply);
  }

  static void nominate(const std::string& pod, const Victim& victim,
                       wire::Nominations::Nomination& nomination) {
    nomination.set_pod(pod);
    nomination.set_reason(victim.reason);
    // Of unforced nominations the agent takes one in a round, and may choose another plugin's.
    nomination.set_force(true);
    if (victim.grace) {
      nomination.mutable_deletion()->set_grace_period_seconds(victim.grace->count());
    }
  }

  Readiness& readiness_;
  std::mutex mutex_;
  std::optional<Instant> polled_;
  std::map<PodUid, Victim> waiting_;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace

std::expected<std::unique_ptr<Outlet>, std::string> open_door(const std::filesystem::path& folder,
                                                              Readiness& readiness) {
  auto door = std::make_unique<Door>(readiness);
  if (const auto opened = door->open(folder); !opened) return failure(opened);
  return door;
}

}  // namespace qrmd::eviction
