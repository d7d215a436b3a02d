#include "host/eviction/eviction.h"

#include "host/eviction/door.h"
#include "host/status/chronicler.h"
#include "reactors/cgroups/writer.h"
#include "reactors/eviction/api_outlet.h"
#include "reactors/eviction/evictor.h"
#include "reactors/kubernetes/pod_watch.h"
#include "reactors/kubernetes_link.h"
#include "state/wall_clock.h"

namespace qrmd {
namespace {

using eviction::Evictor;
using eviction::Standing;

struct RunningEviction final : Eviction {
  std::unique_ptr<eviction::Outlet> outlet;
  std::optional<Evictor> evictor;
};

Standing standing_in(const PodWatch& pods, const PodIntent& pod) {
  const auto watched = pods.find(pod);
  if (!watched) return Standing::running;
  // To evict a static pod's mirror stops nothing.
  if (watched->uid != pod.uid) return Standing::spared;
  return watched->terminating || watched->finished ? Standing::leaving : Standing::running;
}

void note_eviction(status::History* history, const eviction::Verdict& verdict,
                   const eviction::Answer& answer) {
  const bool gone = answer.outcome == eviction::Outcome::evicted;
  auto message =
      fmt::format("rule {} called for its eviction, since {}", verdict.complaint.rule, verdict.why);
  if (!gone) message += fmt::format("; outcome: {}", answer.outcome);
  if (!answer.problem.empty()) message += ": " + answer.problem;
  history->note({verdict.uid, verdict.name_space, verdict.name},
                {gone ? status::Kind::evicted : status::Kind::spared, std::move(message)},
                wall_clock());
}

Evictor::Setup setup_for(const Eviction::Context& context, eviction::Outlet* outlet) {
  const Config& config = context.config;
  Evictor::Setup setup{.options = config.eviction,
                       .dry_run = config.dry_run,
                       .sources = {.machine_root = config.topology.empty() ? "/" : "",
                                   .cgroup_root = visible_cgroup_root(config),
                                   .pressure = context.pressure,
                                   .samples = context.samples},
                       .outlet = outlet};
  if (KubernetesLink* link = context.kubernetes) {
    setup.sources.standing = std::bind_front(standing_in, std::cref(link->pods()));
    setup.notify = std::bind_front(&KubernetesLink::notify, link);
  }
  if (CgroupWriter* writer = context.cgroups) {
    setup.reclaim = [writer](NumaId node, Bytes amount) { writer->reclaim(node, amount); };
  }
  if (context.history != nullptr) setup.witness = std::bind_front(note_eviction, context.history);
  return setup;
}

}  // namespace

std::expected<std::unique_ptr<Eviction>, std::string> Eviction::start(const Context& context) {
  const eviction::Options& options = context.config.eviction;
  for (const char* note : {"eviction", "eviction-plugin"}) context.readiness.recovered(note);
  if (options.rules.empty()) return nullptr;
  auto running = std::make_unique<RunningEviction>();
  if (options.through == eviction::Through::katalyst) {
    auto door = eviction::open_door(options.katalyst_dir, context.readiness);
    if (!door) return failure(door);
    running->outlet = std::move(*door);
  } else if (context.kubernetes != nullptr) {
    running->outlet = std::make_unique<eviction::ApiOutlet>(context.kubernetes->client());
  }
  running->evictor.emplace(setup_for(context, running->outlet.get()), context.dispatcher,
                           context.registry, context.readiness);
  return running;
}

}  // namespace qrmd
