#include "host/supervisor/actor.h"

#include <spdlog/spdlog.h>

#include <caf/actor_system.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "host/supervisor/request_queue.h"

namespace qrmd {
namespace {

constexpr std::size_t most_waiting = 4096;
// A request that fails its actor this often is taken to be the cause.
constexpr int most_failures = 3;

// The resource whose policy alone decides the request.
std::optional<Resource> resource_of(const Request& request) {
  if (const auto* allocate = std::get_if<Allocate>(&request)) return allocate->resource;
  if (const auto* expire = std::get_if<Expire>(&request)) return expire->resource;
  if (std::holds_alternative<CpuAdvice>(request)) return Resource::cpu;
  if (std::holds_alternative<MemoryAdvice>(request)) return Resource::memory;
  return std::nullopt;
}

class Supervising : public SupervisorActor::base {
  using Job = RequestQueue::Job;

 public:
  Supervising(caf::actor_config& config, Policies policies, Ledger* ledger, Observers* observers,
              std::function<Time()> clock)
      : SupervisorActor::base(config),
        policies_(std::move(policies)),
        names_(actor_names(policies_)),
        ledger_(*ledger),
        observers_(*observers),
        clock_(std::move(clock)),
        published_(ledger->snapshot()),
        deciders_(policies_.size() + 1) {}

 protected:
  behavior_type make_behavior() override {
    for (std::size_t actor = 0; actor < names_.size(); ++actor) start(actor);
    set_down_handler([this](const caf::down_msg& down) { restart(down); });
    return {[this](Submission& submission) { accept(std::move(submission)); },
            [this](const Verdict& verdict) { conclude(verdict); },
            [this](Drain /*drain*/) {
              draining_ = true;
              advance();
            }};
  }

 private:
  bool is_ledger(std::size_t actor) const { return actor == deciders_.size(); }

  void start(std::size_t actor) {
    if (is_ledger(actor)) {
      monitor(writer_ = spawn_ledger(system(), ledger_));
    } else {
      monitor(deciders_[actor] = spawn_policy(system(), policies_));
    }
  }

  void restart(const caf::down_msg& down) {
    const auto actor = static_cast<std::size_t>(
        std::ranges::find(deciders_, down.source, &PolicyActor::address) - deciders_.begin());
    const std::string cause = system().render(down.reason);
    spdlog::error("the {} actor failed, and is restarted: {}", names_[actor], quote(cause));
    if (is_ledger(actor)) ledger_.distrust();
    start(actor);
    observers_.tell([&](Observer& observer) { observer.restarted(names_[actor]); });
    for (Job* job : queue_.under_way()) {
      if (!is_ledger(actor) && job->actor != actor) continue;
      if (++job->failures < most_failures) {
        send_order(*job);
      } else {
        answer(*job, refuse(Cause::internal, "the {} actor failed on this request {} times: {}",
                            names_[actor], most_failures, quote(cause)));
      }
    }
    advance();
  }

  void accept(Submission submission) {
    if (queue_.size() >= most_waiting) {
      call_out([&] {
        submission.done(refuse(Cause::limit, "{} requests are already waiting", most_waiting));
      });
      return;
    }
    const auto resource = resource_of(*submission.request);
    const auto policy = std::ranges::find_if(
        policies_, [&](const auto& candidate) { return candidate->resource() == resource; });
    queue_.add({.request = std::move(submission.request),
                .done = std::move(submission.done),
                .actor = static_cast<std::size_t>(policy - policies_.begin())});
    advance();
  }

  void send_order(Job& job) {
    job.ticket = ++last_ticket_;
    send(deciders_[job.actor], Order{job.ticket, job.request, ledger_.snapshot(), clock_(), writer_,
                                     caf::actor_cast<VerdictListener>(this)});
  }

  void conclude(const Verdict& verdict) {
    const bool changed = verdict.ledger && verdict.ledger != published_;
    if (changed) {
      const SnapshotPtr before = std::exchange(published_, verdict.ledger);
      observers_.tell([&](Observer& observer) { observer.changed(before, published_); });
    }
    Job* job = queue_.find(verdict.ticket);
    if (job == nullptr) return;  // A later try has taken its place.
    if (verdict.outcome == Ledger::Outcome::outdated) {
      job->lost_race = true;
      send_order(*job);
      return;
    }
    if (const auto* pod = pod_placed_by(*job->request); pod && verdict.outcome && !changed) {
      observers_.tell([&](Observer& observer) { observer.granted_again(pod->uid); });
    }
    answer(*job, verdict.outcome ? Result<SnapshotPtr>{verdict.ledger} : failure(verdict.outcome));
    advance();
  }

  void answer(Job& under_way, const Result<SnapshotPtr>& result) {
    const Job job = queue_.finish(under_way);
    if (const auto* pod = pod_placed_by(*job.request); pod != nullptr && !result) {
      observers_.refused(*pod, result.error());
    }
    call_out([&] { job.done(result); });
  }

  void advance() {
    while (Job* job = queue_.start_next()) send_order(*job);
    if (!draining_ || queue_.size() > 0) return;
    for (const auto& decider : deciders_) send_exit(decider, caf::exit_reason::user_shutdown);
    send_exit(writer_, caf::exit_reason::user_shutdown);
    quit();
  }

  Policies policies_;
  std::vector<std::string> names_;
  Ledger& ledger_;
  Observers& observers_;
  std::function<Time()> clock_;
  SnapshotPtr published_;
  std::vector<PolicyActor> deciders_;  // One for each policy, and one for what concerns them all.
  LedgerActor writer_;
  RequestQueue queue_;
  std::uint64_t last_ticket_ = 0;
  bool draining_ = false;
};

}  // namespace

SupervisorActor spawn_supervisor(caf::actor_system& system, const Policies& policies,
                                 Ledger& ledger, Observers& observers,
                                 std::function<Time()> clock) {
  return system.spawn<Supervising>(policies, &ledger, &observers, std::move(clock));
}

std::expected<std::vector<Dropped>, std::string> restore(const Policies& policies, Ledger& ledger) {
  auto [proposal, dropped] = recover(policies, *ledger.snapshot());
  for (const auto& [pod, reason] : dropped) {
    spdlog::warn("pod {}: {}", quote(pod.name_space + "/" + pod.name), reason);
  }
  if (const auto written = ledger.commit(std::move(proposal)); !written) {
    return std::unexpected(written.error().message);
  }
  return std::move(dropped);
}

std::vector<std::string> actor_names(const Policies& policies) {
  std::vector<std::string> names;
  for (const auto& policy : policies) names.emplace_back(to_string(policy->resource()));
  names.insert(names.end(), {"admission", "ledger"});
  return names;
}

}  // namespace qrmd
