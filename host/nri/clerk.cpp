#include "host/nri/clerk.h"

#include <spdlog/spdlog.h>

#include <future>

#include "host/nri/intents.h"
#include "metrics/families.h"
#include "reactors/kubernetes/pod_watch.h"
#include "reactors/kubernetes_link.h"

namespace qrmd::nri {
namespace {

// Whether the fault lies with qrmd or the node, and not with what the pod asks for.
bool is_our_fault(const Refusal& refusal) {
  return refusal.cause == Cause::storage || refusal.cause == Cause::internal ||
         refusal.cause == Cause::limit;
}

const Container* container_in(const Snapshot& ledger, const PodUid& uid, std::string_view name) {
  const Pod* pod = ledger.pods().find(uid);
  return pod == nullptr ? nullptr : pod->container(name);
}

bool waits(const Container* container) {
  return container != nullptr && container->standing == Standing::waiting;
}

void log_shared(const PodIntent& pod, std::string_view container, std::string_view why) {
  spdlog::warn("container {} of pod {} runs in the shared pool for now: {}", quote(container),
               quote(pod.name_space + "/" + pod.name), why);
}

void log_if_newly_waiting(const Snapshot& before, const Snapshot& after, const PodIntent& pod,
                          std::string_view name) {
  const Container* now = container_in(after, pod.uid, name);
  if (waits(now) && !waits(container_in(before, pod.uid, name))) {
    log_shared(pod, name, now->hindrance);
  }
}

}  // namespace

Clerk::Clerk(const Context& context, Roster& roster)
    : context_(context),
      roster_(roster),
      improvised_(counter_family(
                      context.registry, "qrmd_nri_fallbacks_total",
                      "Containers sent to the shared pool because the ledger failed or was late.")
                      .Add({})),
      standings_(
          gauge_family(context.registry, "qrmd_nri_containers",
                       "Running containers, by whether they have what their pods' rules say.")) {
  count_standings();
}

Result<> Clerk::place(const RuntimePod& pod, Member& member, bool resize) {
  const SnapshotPtr before = context_.dispatcher.snapshot();
  const Sandbox& sandbox = pod.sandbox;
  const Pod* known = before->pods().find(sandbox.pod.uid);
  const bool may_refuse = !sandbox.is_qrmd && !context_.dry_run;
  if (sandbox.fault && known == nullptr && !resize) {
    context_.dispatcher.report(sandbox.pod, *sandbox.fault);
    if (may_refuse) return std::unexpected(*sandbox.fault);
  }

  const auto spec = spec_of(pod);
  Place request{intent_of(pod, member, spec.get(), known), ended_in(pod, spec.get(), known)};
  request.intent.resize = resize;
  auto after = ask(request);
  if (!after && !is_our_fault(after.error())) {
    if (may_refuse) return failure(after);
    request.intent.container.standing = Standing::waiting;
    request.intent.container.hindrance = after.error().message;
    after = ask(request);
  }
  if (after) {
    log_if_newly_waiting(*before, **after, sandbox.pod, member.name);
  } else if (container_in(*before, sandbox.pod.uid, member.name) == nullptr) {
    member.improvised = true;
    improvised_.Increment();
    tell_shared(sandbox.pod, member.name, after.error().message);
  }
  return {};
}

void Clerk::adopt(RuntimePod& pod) {
  Adopt request;
  list(pod, *context_.dispatcher.snapshot(), request);
  submit(std::move(request));
}

void Clerk::adopt_all() {
  const SnapshotPtr ledger = context_.dispatcher.snapshot();
  Adopt request{.census = std::vector<PodUid>{}};
  std::size_t containers = 0;
  for (const auto& [uid, pod] : roster_.pods()) containers += pod.members.size();
  request.containers.reserve(containers);
  for (auto& [uid, pod] : roster_.pods()) {
    request.census->push_back(uid);
    list(pod, *ledger, request);
  }
  behind_ = false;
  submit(std::move(request));
}

void Clerk::remove(const PodUid& uid) {
  roster_.erase(uid);
  // A request that was late may yet bring the pod into the ledger.
  if (behind_ || context_.dispatcher.snapshot()->pods().find(uid) != nullptr)
    (void)ask(Remove{uid});
}

void Clerk::review() {
  if (behind_) {
    adopt_all();
    return;
  }
  const SnapshotPtr ledger = context_.dispatcher.snapshot();
  Adopt request;
  for (auto& [uid, pod] : roster_.pods()) {
    const Pod* known = ledger->pods().find(uid);
    const auto spec = spec_of(pod);
    const bool learnt = spec != nullptr && !spec->finished && spec != pod.spec.lock();
    const bool waiting =
        known != nullptr &&
        std::ranges::count(known->containers, Standing::waiting, &Container::standing) > 0;
    if (learnt || waiting) list(pod, *ledger, request);
  }
  submit(std::move(request));
}

Result<SnapshotPtr> Clerk::ask(Request request) {
  const auto promise = std::make_shared<std::promise<Result<SnapshotPtr>>>();
  auto future = promise->get_future();
  context_.dispatcher.submit(std::move(request), [promise](Result<SnapshotPtr> ledger) {
    promise->set_value(std::move(ledger));
  });
  Result<SnapshotPtr> ledger =
      future.wait_for(patience_) == std::future_status::ready
          ? future.get()
          : refuse(Cause::internal, "the ledger did not answer within {} ms", patience_.count());
  if (!ledger && is_our_fault(ledger.error())) behind_ = true;
  return ledger;
}

std::shared_ptr<const WatchedPod> Clerk::spec_of(const RuntimePod& pod) const {
  return context_.kubernetes == nullptr ? nullptr
                                        : context_.kubernetes->pods().find(pod.sandbox.pod);
}

void Clerk::list(RuntimePod& pod, const Snapshot& ledger, Adopt& request) const {
  const auto spec = spec_of(pod);
  pod.spec = spec;
  const Pod* known = ledger.pods().find(pod.sandbox.pod.uid);
  for (const auto& [name, member] : pod.members) {
    if (member.stopped) continue;
    if (pod.sandbox.fault && known == nullptr && !behind_) {
      tell_shared(pod.sandbox.pod, name, pod.sandbox.fault->message);
    }
    const Pin found = member.improvised ? Pin{} : member.pin;
    Intent intent = intent_of(pod, member, spec.get(), known);
    if (member.created > ledger.tenure->since.value_or(Time::max())) {
      intent.container.standing = Standing::waiting;
    }
    request.containers.push_back({std::move(intent), found.cpus, found.mems});
  }
}

void Clerk::submit(Adopt request) {
  if (request.census || !request.containers.empty()) {
    const SnapshotPtr before = context_.dispatcher.snapshot();
    if (const auto after = ask(std::move(request)); after && *after != before) {
      for (const auto& [uid, pod] : roster_.pods()) {
        for (const auto& [name, member] : pod.members) {
          log_if_newly_waiting(*before, **after, pod.sandbox.pod, name);
        }
      }
    }
  }
  count_standings();
}

void Clerk::tell_shared(const PodIntent& pod, std::string_view container,
                        std::string_view why) const {
  log_shared(pod, container, why);
  if (context_.kubernetes != nullptr)
    context_.kubernetes->notify(shared_notice(pod, container, why));
}

void Clerk::count_standings() {
  const SnapshotPtr ledger = context_.dispatcher.snapshot();
  std::map<Standing, int> counts{
      {Standing::placed, 0}, {Standing::waiting, 0}, {Standing::predating, 0}};
  for (const auto& [uid, pod] : roster_.pods()) {
    for (const auto& [name, member] : pod.members) {
      const Container* known = container_in(*ledger, uid, name);
      if (!member.stopped) ++counts[known == nullptr ? Standing::waiting : known->standing];
    }
  }
  for (const auto& [standing, count] : counts) {
    standings_.Add({{"standing", std::string{to_string(standing)}}}).Set(count);
  }
}

}  // namespace qrmd::nri
