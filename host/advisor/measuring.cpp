#include "host/advisor/measuring.h"

#include "host/advisor/pause.h"
#include "metrics/sample_board.h"
#include "plugins/advisor/built_in.h"

namespace qrmd {

Measuring::Measuring(const AdvisorContext& context, const std::filesystem::path& root)
    : context_(context),
      cgroups_(
          context.config.cgroup_root.empty() ? root / "sys/fs/cgroup" : context.config.cgroup_root,
          context.dispatcher.snapshot()->machine()),
      sampler_(root, cgroups_),
      cpu_(context, Advisor::built_in, Resource::cpu),
      memory_(context, Advisor::built_in, Resource::memory) {
  measure();
  thread_ = std::jthread{[this](const std::stop_token& stop) {
    const auto interval = context_.config.advisor_interval;
    while (pause_until(std::chrono::steady_clock::now() + interval, stop)) measure();
  }};
}

void Measuring::measure() {
  const SnapshotPtr snapshot = context_.dispatcher.snapshot();
  const auto now = std::chrono::steady_clock::now();
  const auto sample = sampler_.take(*snapshot, now);
  if (sample) {
    if (context_.samples != nullptr) context_.samples->post({now, *sample, sampler_.cgroups()});
    const double margin = context_.config.advisor_margin;
    memory_.take(AdvisorReply{advise_memory(*snapshot, *sample, margin)});
    if (const auto cpu = advise_cpu(*snapshot, *sample, margin)) cpu_.take(AdvisorReply{*cpu});
  }
  for (AdviceIntake* intake : {&cpu_, &memory_}) {
    if (!sample) intake->lacking(sample.error());
    intake->expire_if_due();
  }

  bool any_reclaimed = false;
  snapshot->pods().for_each(
      [&](const Pod& pod) { any_reclaimed |= pod.rules().qos == QosClass::reclaimed; });
  if (any_reclaimed && !cgroups_.visible()) {
    context_.readiness.degraded("pod-cgroups",
                                "none under the cgroup root, so what reclaimed pods use is taken "
                                "from their own headroom");
  } else {
    context_.readiness.recovered("pod-cgroups");
  }
}

}  // namespace qrmd
