#include "host/advisor/intake.h"

#include <spdlog/spdlog.h>

#include "metrics/families.h"
#include "reactors/cgroups/writer.h"

namespace qrmd {
namespace {

constexpr std::size_t most_logged_knobs = 64;

using Part = Expire::Part;

std::vector<Part> parts_stated(const Request& advice) {
  const auto* cpu = std::get_if<CpuAdvice>(&advice);
  std::vector parts{Part::all};
  if (cpu != nullptr && cpu->layout) parts.push_back(Part::layout);
  if (cpu ? cpu->headroom.has_value() : std::get<MemoryAdvice>(advice).headroom.has_value()) {
    parts.push_back(Part::headroom);
  }
  return parts;
}

prometheus::Labels labels(Advisor from, Resource resource, prometheus::Labels more = {}) {
  more.emplace("advisor", to_string(from));
  more.emplace("resource", to_string(resource));
  return more;
}

bool holds_external_advice(const Snapshot& snapshot, Resource resource) {
  if (resource == Resource::cpu) return snapshot.pools->layout || snapshot.advised->cpu_headroom;
  bool held = snapshot.advised->memory_headroom.has_value();
  snapshot.pods().for_each([&](const Pod& pod) { held = held || !pod.memory_limits.empty(); });
  return held;
}

}  // namespace

AdviceIntake::AdviceIntake(const AdvisorContext& context, Advisor from, Resource resource)
    : context_(context),
      from_(from),
      resource_(resource),
      component_(fmt::format("{}-{}-advisor", from, resource)),
      accepted_(
          counter_family(context.registry, "qrmd_advice_accepted_total", "Advice that was applied.")
              .Add(labels(from, resource))),
      expired_(counter_family(context.registry, "qrmd_advice_expired_total",
                              "Times that advice grew too old.")
                   .Add(labels(from, resource))),
      rejected_(counter_family(context.registry, "qrmd_advice_rejected_total",
                               "Advice that was not applied.")),
      unapplied_(counter_family(context.registry, "qrmd_advice_knobs_not_applied_total",
                                "Knobs in accepted advice that qrmd did not act on.")) {
  // A series that starts at zero lets a rate show the first rejection.
  for (const char* reason : {"invalid", "stale"}) {
    rejected_.Add(labels(from, resource, {{"reason", reason}}));
  }
  if (from == Advisor::external &&
      holds_external_advice(*context.dispatcher.snapshot(), resource)) {
    for (const auto part : {Part::all, Part::layout, Part::headroom}) {
      if (part == Part::layout && resource != Resource::cpu) continue;
      expiries_[part] = Clock::now() + context.config.advisor_expiry;
    }
  }
}

bool AdviceIntake::take(Result<AdvisorReply> reply) {
  const std::scoped_lock lock{mutex_};
  const auto parts = reply ? parts_stated(reply->advice) : std::vector<Part>{};
  const auto applied = reply ? context_.dispatcher.ask(std::move(reply->advice)) : failure(reply);
  if (!applied) {
    const auto& [cause, message] = applied.error();
    note(fmt::format("advice rejected as {}: {}", cause, message));
    rejected_.Add(labels(from_, resource_, {{"reason", std::string{to_string(cause)}}}))
        .Increment();
    return false;
  }
  const auto expiry = Clock::now() + context_.config.advisor_expiry;
  for (const Part part : parts) expiries_[part] = expiry;
  apply(reply->knobs);
  if (!std::exchange(note_, {}).empty()) {
    spdlog::info("{}: advice accepted", component_);
    context_.readiness.recovered(component_);
  }
  accepted_.Increment();
  return true;
}

void AdviceIntake::lacking(const std::string& why) {
  const std::scoped_lock lock{mutex_};
  note(why);
}

std::optional<AdviceIntake::Clock::time_point> AdviceIntake::expire_if_due() {
  const std::scoped_lock lock{mutex_};
  while (!expiries_.empty()) {
    // Of parts that are due together, the first is all of it.
    const auto [part, due] =
        *std::ranges::min_element(expiries_, {}, [](const auto& entry) { return entry.second; });
    if (Clock::now() < due) return due;
    if (!context_.dispatcher.ask(Expire{resource_, from_, part})) {
      return Clock::now() + std::chrono::seconds{1};
    }
    expiries_.erase(part);
    if (part != Part::all) continue;
    expiries_.clear();
    if (context_.cgroups != nullptr && from_ == Advisor::external) {
      context_.cgroups->withdraw_advice(resource_);
    }
    spdlog::warn("{}: its advice has expired", component_);
    if (note_.empty()) note("the advisor has fallen silent");
    expired_.Increment();
  }
  return std::nullopt;
}

void AdviceIntake::note(const std::string& why) {
  if (std::exchange(note_, why) == why) return;
  spdlog::warn("{}: {}", component_, why);
  context_.readiness.degraded(component_, why);
}

void AdviceIntake::apply(const ReadKnobs& knobs) {
  if (context_.cgroups != nullptr && !context_.config.dry_run) {
    for (const auto& knob : context_.cgroups->advise(knobs.settings)) count_unapplied(knob);
  } else {
    for (const auto& setting : knobs.settings) {
      count_unapplied({std::string{to_string(setting.knob)}, Obstacle::read_only,
                       "no cgroup is written in a dry run, or under --topology"});
    }
  }
  for (const auto& knob : knobs.rejected) count_unapplied(knob);
}

void AdviceIntake::count_unapplied(const RejectedKnob& knob) {
  // Other names share one label, so that an advisor cannot add series without end.
  const auto known = from_name<Knob>(knob.name);
  const std::string label{known ? to_string(*known) : "unknown"};
  const std::string reason{to_string(knob.obstacle)};
  unapplied_
      .Add({{"resource", std::string{to_string(resource_)}}, {"knob", label}, {"reason", reason}})
      .Increment();
  if ((known || logged_knobs_.size() < most_logged_knobs) &&
      logged_knobs_.insert((known ? label : quote(knob.name)) + reason).second) {
    spdlog::warn("{}: knob {} is not applied: {}", component_, quote(knob.name), knob.why);
  }
}

}  // namespace qrmd
