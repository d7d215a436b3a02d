#include "reactors/eviction/evictor.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <condition_variable>

#include "metrics/families.h"
#include "reactors/eviction/shortage.h"

namespace qrmd::eviction {
namespace {

constexpr auto no_outlet = "there is no API server, so reclaimed pods cannot be evicted";

// The reason and the first words of the pod's Event. Absent where its owner has nothing to learn.
std::optional<std::pair<std::string_view, std::string_view>> wording(Outcome outcome) {
  if (outcome == Outcome::evicted) return {{"Evicted", "Evicted"}};
  if (outcome == Outcome::blocked) {
    return {{"EvictionBlocked", "A disruption budget forbids its eviction"}};
  }
  return std::nullopt;
}

}  // namespace

// What other threads hand to the evictor's.
struct Evictor::Inbox {
  using Answers = std::vector<std::pair<Verdict, Answer>>;

  void look_by(Instant when) {
    const std::scoped_lock lock{mutex};
    when = std::max(when, looked + closest_watch);
    if (when >= due) return;
    due = when;
    bell.notify_one();
  }

  void deliver(const Verdict& verdict, Answer answer) {
    const std::scoped_lock lock{mutex};
    answers.emplace_back(verdict, std::move(answer));
    due = {};
    bell.notify_one();
  }

  // Sleeps until a look is due, or a stop is requested.
  Answers wait(const std::stop_token& stop) {
    std::unique_lock lock{mutex};
    while (due > Steady::now() && !stop.stop_requested()) {
      const Instant until = due;
      bell.wait_until(lock, stop, until, [&] { return due < until; });
    }
    due = Instant::max();
    looked = Steady::now();
    return std::exchange(answers, {});
  }

  std::mutex mutex;
  std::condition_variable_any bell;
  Instant due;
  Instant looked;
  Answers answers;
  std::atomic<bool> watching = false;
};

Evictor::Evictor(Setup setup, Dispatcher& dispatcher, prometheus::Registry& registry,
                 Readiness& readiness)
    : setup_(std::move(setup)),
      dispatcher_(dispatcher),
      readiness_(readiness),
      evictions_(counter_family(registry, "qrmd_evictions_total",
                                "Evictions that a rule called for, by what came of them.")),
      looks_(counter_family(registry, "qrmd_eviction_looks_total",
                            "Times that the eviction rules were heard.")
                 .Add({})),
      survey_(setup_.sources, setup_.options, dispatcher.snapshot()->machine()),
      judge_(setup_.options),
      inbox_(std::make_shared<Inbox>()) {
  if (setup_.outlet == nullptr && !setup_.dry_run) spdlog::info("eviction: {}", no_outlet);
  // A series that begins at 1 shows no increase.
  for (const Rule rule : setup_.options.rules) count_of(rule, Outcome::evicted);
  dispatcher_.observe(*this);
  if (setup_.sources.pressure != nullptr) {
    setup_.sources.pressure->on_reclaim_stall([this] {
      if (inbox_->watching) inbox_->look_by({});
    });
  }
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

Evictor::~Evictor() {
  if (setup_.sources.pressure != nullptr) setup_.sources.pressure->on_reclaim_stall({});
  dispatcher_.forget(*this);
}

void Evictor::changed(const SnapshotPtr& /*before*/, const SnapshotPtr& after) {
  const auto matters = [&](const PodUid& uid) {
    const Pod* pod = after->pods().find(uid);
    return inbox_->watching || (pod != nullptr && pod->rules().qos == QosClass::reclaimed);
  };
  if (std::ranges::any_of(after->touched(), matters)) {
    inbox_->look_by(Steady::now() + closest_watch);
  }
}

void Evictor::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "evictor");
  for (auto answers = inbox_->wait(stop); !stop.stop_requested(); answers = inbox_->wait(stop)) {
    Instant next = Steady::now() + Survey::period;
    try {
      for (const auto& [verdict, answer] : answers) {
        judge_.answered(verdict, answer.outcome, Steady::now());
        report(verdict, answer);
      }
      next = look();
    } catch (const std::exception& error) {
      // A fault here must not take admission down with it.
      spdlog::error("eviction: {}", quote(error.what()));
    }
    inbox_->look_by(next);
  }
}

Instant Evictor::look() {
  const Instant now = Steady::now();
  View view = survey_.look(*dispatcher_.snapshot(), now);
  const bool any_reclaimed = !view.pods.empty();
  inbox_->watching = any_reclaimed;
  Milliseconds wait = std::min(Survey::period, setup_.options.patience);
  for (const Zone& zone : view.zones) wait = std::min(wait, safe_for(zone, setup_.options));

  const auto ruling = judge_.hear(std::move(view));
  if (!ruling.reclaims.empty() && setup_.reclaim && !setup_.dry_run &&
      reclaim_rate_.ready() <= now) {
    reclaim_rate_.acted(now);
    for (const auto& [id, amount] : ruling.reclaims) setup_.reclaim(id, amount);
  }
  for (const Verdict& verdict : ruling.verdicts) carry_out(verdict);
  show_health(any_reclaimed);
  if (!any_reclaimed) return Instant::max();
  looks_.Increment();
  return now + wait;
}

void Evictor::carry_out(const Verdict& verdict) {
  if (setup_.dry_run || setup_.outlet == nullptr) {
    inbox_->deliver(verdict, {setup_.dry_run ? Outcome::dry_run : Outcome::unavailable});
    return;
  }
  const auto grace = std::chrono::ceil<std::chrono::seconds>(setup_.options.memory_grace);
  setup_.outlet->evict(
      verdict, urgent(verdict.complaint.rule) ? std::optional{grace} : std::nullopt,
      [inbox = inbox_, verdict](Answer answer) { inbox->deliver(verdict, std::move(answer)); });
}

void Evictor::report(const Verdict& verdict, const Answer& answer) {
  const Rule rule = verdict.complaint.rule;
  spdlog::warn("eviction: pod {} by rule {}, since {}; outcome: {}{}{}",
               quote(verdict.name_space + "/" + verdict.name), rule, verdict.why, answer.outcome,
               answer.problem.empty() ? "" : ": ", answer.problem);
  if (setup_.witness) setup_.witness(verdict, answer);
  count_of(rule, answer.outcome).Increment();
  const bool failed = answer.outcome == Outcome::failed || answer.outcome == Outcome::unreachable;
  trouble_ = failed ? "the last eviction failed: " + answer.problem : "";
  if (answer.outcome == Outcome::unavailable) trouble_ = no_outlet;

  if (const auto words = wording(answer.outcome); words && setup_.notify) {
    setup_.notify({verdict.uid, verdict.name_space, verdict.name, true, words->first,
                   fmt::format("{} by qrmd's rule {}: {}", words->second, rule, verdict.why)});
  }
}

prometheus::Counter& Evictor::count_of(Rule rule, Outcome outcome) {
  return evictions_.Add(
      {{"reason", std::string{to_string(rule)}}, {"outcome", std::string{to_string(outcome)}}});
}

void Evictor::show_health(bool any_reclaimed) {
  const bool real_machine = !setup_.sources.machine_root.empty();
  if (real_machine && setup_.outlet == nullptr && !setup_.dry_run) trouble_ = no_outlet;
  if (!any_reclaimed) trouble_.clear();
  trouble_.empty() ? readiness_.recovered("eviction") : readiness_.degraded("eviction", trouble_);
}

}  // namespace qrmd::eviction
