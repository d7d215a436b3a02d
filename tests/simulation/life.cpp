#include "tests/simulation/life.h"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/send.hpp>

#include "host/supervisor/actor.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

struct Deterministic : caf::actor_system_config {
  Deterministic() {
    set("scheduler.policy", caf::atom("testing"));
    set("logger.inline-output", true);
  }
};

class ScheduledLife final : public Life {
 public:
  ScheduledLife(std::unique_ptr<Ledger> ledger, const Policies& policies, Observer& observer,
                std::function<Time()> clock)
      : ledger_(std::move(ledger)), dropped_(must(restore(policies, *ledger_))) {
    observers_.add(observer);
    supervisor_ = spawn_supervisor(system_, policies, *ledger_, observers_, std::move(clock));
    scheduler_.run();
  }
  ~ScheduledLife() override {
    caf::anon_send(supervisor_, Drain{});
    scheduler_.run();
  }

  SnapshotPtr snapshot() const override { return ledger_->snapshot(); }
  const std::vector<Dropped>& dropped_at_start() const override { return dropped_; }
  void submit(Request request, Dispatcher::Done done) override {
    caf::anon_send(supervisor_, Submission{std::make_shared<const Request>(std::move(request)),
                                           std::move(done)});
  }

  std::size_t runnable() const override { return scheduler_.jobs.size(); }
  void run(std::size_t actor) override {
    std::swap(scheduler_.jobs.front(), scheduler_.jobs.at(actor));
    scheduler_.run_once();
  }
  void kill(std::size_t actor) override {
    auto& victim = dynamic_cast<caf::scheduled_actor&>(*scheduler_.jobs.at(actor));
    if (victim.address() == supervisor_.address()) return;
    caf::anon_send<caf::message_priority::high>(caf::actor_cast<caf::actor>(&victim),
                                                caf::exit_msg{{}, caf::exit_reason::kill});
  }

 private:
  std::unique_ptr<Ledger> ledger_;
  std::vector<Dropped> dropped_;
  Observers observers_;
  Deterministic settings_;
  caf::actor_system system_{settings_};
  caf::scheduler::test_coordinator& scheduler_ =
      dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler());
  SupervisorActor supervisor_;
};

}  // namespace

std::unique_ptr<Life> Life::start(const std::filesystem::path& state_dir,
                                  std::shared_ptr<const Machine> machine, const Policies& policies,
                                  Observer& observer, std::function<Time()> clock) {
  return std::make_unique<ScheduledLife>(must(Ledger::open(state_dir, std::move(machine))),
                                         policies, observer, std::move(clock));
}

}  // namespace qrmd
