#include "host/nri/service.h"

#include <spdlog/spdlog.h>

#include "host/nri/api.pb.h"
#include "host/rpc/durations.h"
#include "metrics/families.h"
#include "reactors/kubernetes_link.h"
#include "state/wall_clock.h"

namespace qrmd::nri {
namespace {

using namespace std::chrono_literals;

constexpr Milliseconds default_timeout = 2s;

// A runtime drops a plugin that is late. A call may have to wait for a review, and then for itself.
Milliseconds patience_within(Milliseconds timeout) {
  return std::min<Milliseconds>(timeout, 1h) * 2 / 5;
}

std::unexpected<rpc::Status> refusal_of(const wire::Subject& subject, const Refusal& refusal) {
  return std::unexpected(rpc::Status{
      refusal.cause == Cause::invalid ? rpc::Code::invalid_argument : rpc::Code::resource_exhausted,
      fmt::format("qrmd refuses container {}: {}", quote(subject.container().name()),
                  refusal.message)});
}

bool is_nameable(const wire::Sandbox& sandbox, const wire::Container& container) {
  return nri::is_nameable(sandbox) && nri::is_nameable(container);
}

}  // namespace

Service::Service(const Context& context)
    : context_(context),
      roster_(context.switchboard.ids),
      clerk_(context, roster_),
      updates_(counter_family(context.registry, "qrmd_nri_updates_total",
                              "Updates of running containers that were sent to the runtime.")
                   .Add({})) {
  clerk_.set_patience(patience_within(default_timeout));
  offer("Configure", &Service::configure);
  offer("Synchronize", &Service::synchronize);
  offer("CreateContainer", &Service::create);
  offer("UpdateContainer", &Service::update);
  offer("StopContainer", &Service::stop);
  offer("StateChange", &Service::state_changed);
  offer("PostStartContainer", &Service::notified<wire::POST_START_CONTAINER>);
  offer("RemoveContainer", &Service::notified<wire::REMOVE_CONTAINER>);
  offer("StopPodSandbox", &Service::notified<wire::STOP_POD_SANDBOX>);
  offer("RemovePodSandbox", &Service::notified<wire::REMOVE_POD_SANDBOX>);
  offer("Shutdown", &Service::notified<wire::NO_EVENT>);
}

template <class Asked, class Reply>
void Service::offer(const std::string& name,
                    rpc::Outcome<> (Service::*handler)(const Asked&, Reply&)) {
  const auto typed = [this, handler](const Payload& payload) -> rpc::Outcome<Payload> {
    google::protobuf::Arena arena;
    auto& request = *google::protobuf::Arena::CreateMessage<Asked>(&arena);
    auto& reply = *google::protobuf::Arena::CreateMessage<Reply>(&arena);
    if (!request.ParseFromString(payload)) {
      return std::unexpected(
          rpc::Status{rpc::Code::invalid_argument, "the request cannot be read"});
    }
    if (const auto done = (this->*handler)(request, reply); !done) return failure(done);
    return reply.SerializeAsString();
  };
  methods_[name] = {typed, &rpc::durations(context_.registry, "nri", name)};
}

rpc::Outcome<Payload> Service::answer(const Call& call) {
  const auto method = methods_.find(call.method);
  if (method == methods_.end()) {
    return std::unexpected(
        rpc::Status{rpc::Code::unimplemented, "there is no method " + quote(call.method)});
  }
  const Instant start = Steady::now();
  auto outcome = method->second.answer(call.payload);
  method->second.seconds->Observe(std::chrono::duration<double>{Steady::now() - start}.count());
  return outcome;
}

void Service::disconnected() {
  census_ = {};
  if (!synchronized_) blind_spell_ = {};
  synchronized_ = false;
}

void Service::review() {
  clerk_.review();
  writer().note_divergence(roster_);
}

bool Service::needs_a_new_list() {
  if (context_.kubernetes == nullptr) return false;
  const auto id = blind_spell_.next_missed(context_.kubernetes->pods());
  if (id) spdlog::info("nri: connecting again, since container {} started unseen", quote(*id));
  return id.has_value();
}

rpc::Outcome<> Service::configure(const wire::ConfigureRequest& request,
                                  wire::ConfigureResponse& reply) {
  spdlog::info("nri: connected to {} {}", quote(request.runtime_name()),
               quote(request.runtime_version()));
  blind_spell_.begin(wall_clock());
  const Milliseconds timeout{request.request_timeout()};
  clerk_.set_patience(patience_within(timeout > 0ms ? timeout : default_timeout));
  for (const wire::Event event :
       {wire::STOP_POD_SANDBOX, wire::REMOVE_POD_SANDBOX, wire::CREATE_CONTAINER,
        wire::POST_START_CONTAINER, wire::UPDATE_CONTAINER, wire::STOP_CONTAINER,
        wire::REMOVE_CONTAINER}) {
    reply.set_events(reply.events() | 1 << (event - 1));
  }
  return {};
}

rpc::Outcome<> Service::synchronize(const wire::SynchronizeRequest& request, wire::Updates& reply) {
  const SnapshotPtr ledger = context_.dispatcher.snapshot();
  bool fits = true;
  for (const auto& sandbox : request.pods()) {
    if (fits && nri::is_nameable(sandbox))
      fits = census_.add(read_sandbox(sandbox, ledger->machine(), context_.history));
  }
  for (const auto& container : request.containers()) {
    if (fits) heard_of(container);
    if (!fits || !nri::is_nameable(container) || container.state() == wire::Container::STOPPED)
      continue;
    fits = census_.add(container.sandbox_id(), read_instance(container),
                       container.state() != wire::Container::CREATED);
  }
  if (!fits) {
    return std::unexpected(rpc::Status{
        rpc::Code::resource_exhausted,
        fmt::format("qrmd takes at most {} pods and containers", Census::most_entries)});
  }
  reply.set_more(request.more());
  if (request.more()) return {};

  std::exchange(census_, {}).replace(roster_);
  clerk_.adopt_all();
  add_updates(writer(), reply);
  synchronized_ = true;
  blind_spell_.end(wall_clock());
  spdlog::info("nri: synchronized with {} pods; {} containers are updated", roster_.pods().size(),
               reply.updates_size());
  return {};
}

rpc::Outcome<> Service::create(const wire::Subject& subject, wire::Creation& reply) {
  heard_of(subject.container());
  if (!is_nameable(subject.pod(), subject.container())) return {};
  RuntimePod& pod = enter(subject.pod());
  Member newcomer{read_instance(subject.container())};
  if (const auto placed = clerk_.place(pod, newcomer, false); !placed) {
    return refusal_of(subject, placed.error());
  }
  Member& member = roster_.enter(pod, std::move(newcomer));
  if (context_.dry_run) return {};
  ReplyWriter now = writer();
  now.adjust(pod.sandbox.pod.uid, member, reply);
  add_updates(std::move(now), reply);
  return {};
}

rpc::Outcome<> Service::update(const wire::Subject& subject, wire::Updates& reply) {
  note_start(subject.pod(), subject.container());
  Member* member = find(subject.pod(), subject.container());
  if (member == nullptr || member->stopped) return {};
  const RuntimePod& pod = *roster_.find({subject.pod().uid()});
  Member resized = *member;
  resize(resized, subject.resources());
  if (const auto placed = clerk_.place(pod, resized, true); !placed) {
    return refusal_of(subject, placed.error());
  }
  *member = std::move(resized);
  if (context_.dry_run) return {};
  ReplyWriter now = writer();
  now.confirm(pod.sandbox.pod.uid, *member, reply);
  add_updates(std::move(now), reply);
  return {};
}

// The grant stays for the container's next life.
rpc::Outcome<> Service::stop(const wire::Subject& subject, wire::Updates& reply) {
  note(wire::STOP_CONTAINER, subject.pod(), subject.container());
  add_updates(writer(), reply);
  return {};
}

rpc::Outcome<> Service::state_changed(const wire::StateChange& change, wire::Empty& /*reply*/) {
  note(change.event(), change.pod(), change.container());
  return {};
}

template <int Event>
rpc::Outcome<> Service::notified(const wire::Subject& subject, wire::Empty& /*reply*/) {
  note(Event, subject.pod(), subject.container());
  return {};
}

void Service::note(int event, const wire::Sandbox& sandbox, const wire::Container& container) {
  if (event == wire::POST_START_CONTAINER) note_start(sandbox, container);
  if (event == wire::STOP_POD_SANDBOX || event == wire::REMOVE_POD_SANDBOX) note_end(sandbox);
  if (event == wire::STOP_CONTAINER || event == wire::REMOVE_CONTAINER) {
    if (Member* member = find(sandbox, container)) member->stopped = true;
  }
}

// A container that was being created while qrmd registered is in no Synchronize.
void Service::note_start(const wire::Sandbox& sandbox, const wire::Container& container) {
  heard_of(container);
  if (!was_missed(sandbox, container)) return;
  RuntimePod& pod = enter(sandbox);
  roster_.enter(pod, {read_instance(container)});
  clerk_.adopt(pod);
}

void Service::heard_of(const wire::Container& container) {
  if (nri::is_nameable(container) && container.state() != wire::Container::STOPPED) {
    blind_spell_.heard_of(container.id(), wall_clock());
  }
}

bool Service::was_missed(const wire::Sandbox& sandbox, const wire::Container& container) {
  if (!is_nameable(sandbox, container) || container.state() == wire::Container::STOPPED)
    return false;
  const RuntimePod* pod = roster_.find({sandbox.uid()});
  if (pod == nullptr) return true;
  if (pod->sandbox.id != sandbox.id()) return false;
  const auto namesake = pod->members.find(container.name());
  return namesake == pod->members.end() ||
         (namesake->second.stopped && namesake->second.id != container.id());
}

// A kubelet clears away a pod's earlier sandboxes while the present one runs.
void Service::note_end(const wire::Sandbox& sandbox) {
  const PodUid uid{sandbox.uid()};
  const RuntimePod* pod = roster_.find(uid);
  if (pod == nullptr || pod->sandbox.id != sandbox.id()) return;
  clerk_.remove(uid);
  writer().note_divergence(roster_);
}

Member* Service::find(const wire::Sandbox& sandbox, const wire::Container& container) {
  return roster_.find({sandbox.uid()}, container.name(), container.id());
}

// A sandbox's annotations never change, so they are read once.
RuntimePod& Service::enter(const wire::Sandbox& sandbox) {
  RuntimePod* pod = roster_.find({sandbox.uid()});
  if (pod != nullptr && pod->sandbox.id == sandbox.id()) return *pod;
  return roster_.enter(
      read_sandbox(sandbox, context_.dispatcher.snapshot()->machine(), context_.history));
}

ReplyWriter Service::writer() const {
  return {context_.dispatcher.snapshot(), context_.throttles.get()};
}

template <class Reply>
void Service::add_updates(ReplyWriter now, Reply& reply) {
  if (context_.dry_run) return;
  now.update_all(roster_, reply);
  updates_.Increment(reply.updates_size());
}

}  // namespace qrmd::nri
