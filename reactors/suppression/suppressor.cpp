#include "reactors/suppression/suppressor.h"

#include <prometheus/histogram.h>
#include <sched.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "metrics/families.h"
#include "reactors/suppression/visits.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

// There is one for each pair of pods at worst, and each is a series.
constexpr std::size_t most_complaints = 4096;
constexpr auto log_gap = 10s;

prometheus::Histogram& reaction_histogram(prometheus::Registry& registry) {
  return prometheus::BuildHistogram()
      .Name("qrmd_suppression_reaction_seconds")
      .Help("Time from the onset of a victim's loss until its offender was throttled.")
      .Register(registry)
      .Add({}, prometheus::Histogram::BucketBoundaries{.001, .002, .005, .01, .02, .05, .1, 1, 5});
}

prometheus::Counter& preemption_counter(prometheus::Registry& registry) {
  return counter_family(
             registry, "qrmd_suppression_preemptions_total",
             "Times that a reclaimed pod was interrupted because a protected one was waiting.")
      .Add({});
}

// This thread is needed just when every CPU is taken. Where a real-time class is not allowed, the
// highest weight is the next best.
void hurry_this_thread() {
  const sched_param lowest_real_time{1};
  if (sched_setscheduler(0, SCHED_FIFO, &lowest_real_time) != 0) setpriority(PRIO_PROCESS, 0, -20);
}

std::string name_of(const Snapshot& snapshot, const PodUid& uid) {
  const Pod* pod = snapshot.pods().find(uid);
  return quote(pod == nullptr ? uid.text : pod->intent.name_space + "/" + pod->intent.name);
}

}  // namespace

Suppressor::Suppressor(const Context& context, std::unique_ptr<Sensor> sensor, bool dry_run)
    : context_(context),
      sensor_(std::move(sensor)),
      dry_run_(dry_run),
      reaction_(reaction_histogram(context.registry)),
      preemptions_(preemption_counter(context.registry)),
      controller_(sensor_->pace()),
      bell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      report_{.sensor = sensor_->kind()} {
  if (!bell_) throw std::runtime_error(system_failure("cannot start the suppressor").error());
  context_.dispatcher.observe(*this);
  context_.writer.on_pod_cgroups([this] { ring(); });
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

Suppressor::~Suppressor() {
  context_.writer.on_pod_cgroups({});
  context_.dispatcher.forget(*this);
  thread_ = {};
  context_.writer.set_throttles({});
  context_.board.post({});
}

std::vector<prometheus::MetricFamily> Suppressor::Collect() const {
  auto report = [&] {
    const std::scoped_lock lock{mutex_};
    return report_;
  }();
  report.readings = sensor_->readings();
  report.suppressions = context_.board.suppressions();
  return pressure_series(*context_.dispatcher.snapshot(), report);
}

// A pod that comes is of no interest until the writer has found its cgroup, and says so.
void Suppressor::changed(const SnapshotPtr& before, const SnapshotPtr& after) {
  const auto found = context_.writer.pod_cgroups();
  const auto watched = [&](const PodUid& uid) { return found->contains(uid); };
  if (std::ranges::any_of(after->touched(), watched) ||
      (!found->empty() && before->pools != after->pools)) {
    ring();
  }
}

void Suppressor::ring() {
  if (!pods_changed_.exchange(true)) eventfd_write(bell_.get(), 1);
}

void Suppressor::run(const std::stop_token& stop) {
  hurry_this_thread();
  const std::stop_callback wake{stop, [this] { eventfd_write(bell_.get(), 1); }};
  for (Findings findings;;) {
    preempt(findings);
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    if (stop.stop_requested()) return;
    const bool pods_changed = pods_changed_.exchange(false);
    const SnapshotPtr snapshot = context_.dispatcher.snapshot();
    react(*snapshot, findings.pressures);
    if (pods_changed) watch_pods(*snapshot);
    findings = sensor_->await(bell_.get(), controller_.next_step());
  }
}

// The scheduler may leave a reclaimed pod running until the next tick, long after its share is used
// up. This thread's visit makes it choose again. Any throttle is then written from a contested CPU,
// in the offender's time rather than a victim's.
void Suppressor::preempt(const Findings& findings) {
  CpuSet cpus = findings.blocked;
  for (const Pressure& pressure : findings.pressures) cpus |= pressure.contested;
  if (cpus.empty() || dry_run_) return;
  preemptions_.Increment(static_cast<double>(visit_cpus(cpus)));
}

void Suppressor::watch_pods(const Snapshot& snapshot) {
  SensedPods pods;
  const auto cgroups = context_.writer.pod_cgroups();
  for (const auto& [uid, found] : *cgroups) {
    const Pod* pod = snapshot.pods().find(uid);
    if (pod == nullptr || found.id == 0) continue;
    pods[uid] = {pod->rules().qos == QosClass::reclaimed, found.cgroup, found.id,
                 granted_cpus(snapshot, *pod)};
  }
  const std::size_t count = pods.size();
  if (const auto watching = sensor_->watch(std::move(pods))) {
    context_.readiness.recovered("pressure");
  } else {
    context_.readiness.degraded("pressure", watching.error());
  }

  const auto gone = [&](const PodUid& uid) { return snapshot.pods().find(uid) == nullptr; };
  const std::scoped_lock lock{mutex_};
  report_.watched_pods = count;
  std::erase_if(report_.complaints, [&](const auto& entry) {
    return gone(entry.first.victim) || (entry.first.offender && gone(*entry.first.offender));
  });
}

void Suppressor::react(const Snapshot& snapshot, const std::vector<Pressure>& pressures) {
  const Moment now = Moment::clock::now();
  std::vector<const Pressure*> answered;
  for (const Pressure& pressure : pressures) {
    if (controller_.press(snapshot, pressure, now)) answered.push_back(&pressure);
  }
  controller_.relax(snapshot, now);
  if (auto throttles = controller_.throttles(snapshot); throttles != throttles_) {
    throttles_ = throttles;
    context_.writer.set_throttles(std::move(throttles));
  }

  // All else comes after the write, so that it delays no throttle.
  const Moment written = Moment::clock::now();
  context_.board.post(controller_.suppressions(snapshot));
  for (const Pressure& pressure : pressures) note(snapshot, pressure);
  for (const Pressure* pressure : answered) {
    reaction_.Observe(std::chrono::duration<double>{written - pressure->onset}.count());
    if (written < next_log_) continue;
    next_log_ = written + log_gap;
    spdlog::info("holding back {}: {} waited {} µs behind it on CPUs {}",
                 name_of(snapshot, pressure->offenders.front()),
                 name_of(snapshot, pressure->victim), pressure->stalled / 1us, pressure->cpus);
  }
}

void Suppressor::note(const Snapshot& snapshot, const Pressure& pressure) {
  if (snapshot.pods().find(pressure.victim) == nullptr) return;
  if (context_.witness) context_.witness(pressure);
  if (pressure.stall == Stall::reclaim) context_.board.post_reclaim_stall(pressure);
  const std::scoped_lock lock{mutex_};
  const auto count = [&](std::optional<PodUid> offender) {
    const Complaint complaint{pressure.stall, pressure.victim, std::move(offender), pressure.node};
    auto& complaints = report_.complaints;
    if (complaints.size() < most_complaints || complaints.contains(complaint)) {
      ++complaints[complaint];
    }
  };
  if (pressure.offenders.empty()) count(std::nullopt);
  for (const PodUid& offender : pressure.offenders) count(offender);
}

}  // namespace qrmd
