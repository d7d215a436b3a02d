#include "host/supervisor/supervisor.h"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/send.hpp>

#include "host/supervisor/actor.h"
#include "plugins/admission.h"
#include "state/wall_clock.h"

namespace qrmd {
namespace {

struct ActorSettings : caf::actor_system_config {
  ActorSettings() {
    // Work stealing polls while idle. Changes reach the disk one at a time, so a second thread
    // would only add a wake-up to each message.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
  }
};

class ActorSupervisor : public Supervisor {
 public:
  ActorSupervisor(Policies policies, std::unique_ptr<Ledger> ledger, std::vector<Dropped> dropped)
      : policies_(std::move(policies)),
        ledger_(std::move(ledger)),
        dropped_(std::move(dropped)),
        system_(settings_),
        actor_(spawn_supervisor(system_, policies_, *ledger_, observers_, wall_clock)) {}
  ActorSupervisor(const ActorSupervisor&) = delete;
  ActorSupervisor& operator=(const ActorSupervisor&) = delete;
  ~ActorSupervisor() override { caf::anon_send(actor_, Drain{}); }

  SnapshotPtr snapshot() const override { return ledger_->snapshot(); }

  Result<Hints> hints(Resource resource, const Intent& intent) override {
    Result<Hints> hints;
    try {
      hints = hints_for(policies_, *snapshot(), resource, intent, wall_clock());
    } catch (const std::exception& error) {
      hints = refuse(Cause::internal, "the {} policy failed: {}", resource, quote(error.what()));
    }
    if (!hints) report(intent.pod, hints.error());
    return hints;
  }

  void submit(Request request, Done done) override {
    caf::anon_send(
        actor_, Submission{std::make_shared<const Request>(std::move(request)), std::move(done)});
  }

  void report(const PodIntent& pod, const Refusal& refusal) override {
    observers_.refused(pod, refusal);
  }
  void observe(Observer& observer) override { observers_.add(observer); }
  void forget(Observer& observer) override { observers_.remove(observer); }

  std::vector<std::string> actors() const override { return actor_names(policies_); }
  const std::vector<Dropped>& dropped_at_start() const override { return dropped_; }
  bool store_failing() const override { return ledger_->failing(); }

 private:
  Policies policies_;
  std::unique_ptr<Ledger> ledger_;
  std::vector<Dropped> dropped_;
  Observers observers_;
  ActorSettings settings_;
  caf::actor_system system_;  // Its end waits for the actors, which use all of the above.
  SupervisorActor actor_;
};

}  // namespace

std::expected<std::unique_ptr<Supervisor>, std::string> Supervisor::start(
    std::shared_ptr<const Machine> machine, Policies policies,
    const std::filesystem::path& state_dir) {
  auto ledger = Ledger::open(state_dir, std::move(machine));
  if (!ledger) return failure(ledger);
  auto dropped = restore(policies, **ledger);
  if (!dropped) return failure(dropped);
  return std::make_unique<ActorSupervisor>(std::move(policies), std::move(*ledger),
                                           std::move(*dropped));
}

}  // namespace qrmd
