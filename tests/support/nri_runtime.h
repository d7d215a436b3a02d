#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <mutex>
#include <thread>

#include "host/nri/api.pb.h"
#include "host/nri/connection.h"
#include "host/rpc/unix_socket.h"
#include "state/dialects/dialects.h"
#include "tests/support/machines.h"

// The runtime's side of a real NRI socket, with containers that are only records.

namespace qrmd {

// As the kubelet words a request. Only a Guaranteed container has limits.
inline nri::wire::Resources nri_resources(double cpus, Bytes memory, bool limited) {
  nri::wire::Resources resources;
  auto& cpu = *resources.mutable_cpu();
  cpu.mutable_shares()->set_value(std::clamp(static_cast<std::int64_t>(cpus * 1024), 2L, 262'144L));
  cpu.mutable_period()->set_value(100'000);
  if (!limited) return resources;
  cpu.mutable_quota()->set_value(static_cast<std::int64_t>(cpus * 100'000));
  resources.mutable_memory()->mutable_limit()->set_value(memory.value);
  return resources;
}

struct NriPod {
  // `tier` is "burstable", "besteffort", or empty for a Guaranteed pod. The UID is the name.
  explicit NriPod(const std::string& name, const std::string& tier = "") {
    sandbox.set_id("sandbox-" + name);
    sandbox.set_uid(name);
    sandbox.set_name(name);
    sandbox.set_name_space("default");
    sandbox.set_pid(1);
    sandbox.mutable_os()->set_cgroup_parent(std::filesystem::path{"/kubepods"} / tier /
                                            ("pod" + name));
  }
  NriPod(const PodDescription& pod, const std::string& tier) : NriPod(pod.uid.text, tier) {
    sandbox.set_name(pod.name);
    sandbox.set_name_space(pod.name_space);
    for (const auto& [key, value] : pod.annotations) annotated(key, value);
  }

  NriPod& annotated(const std::string& key, const std::string& value) {
    return add(*sandbox.add_annotations(), key, value);
  }
  NriPod& labelled(const std::string& key, const std::string& value) {
    return add(*sandbox.add_labels(), key, value);
  }
  NriPod& totalling(double cpus) {
    *sandbox.mutable_os()->mutable_total() = nri_resources(cpus, {}, false);
    return *this;
  }

  nri::wire::Sandbox sandbox;

 private:
  NriPod& add(nri::wire::Entry& entry, const std::string& key, const std::string& value) {
    entry.set_key(key);
    entry.set_value(value);
    return *this;
  }
};

// Like a real runtime it takes in a plugin at any time, and goes on without one that has gone.
class NriRuntime {
  using Subject = nri::wire::Subject;
  using Clock = std::chrono::steady_clock;

 public:
  // Set these while no plugin is connecting.
  std::chrono::milliseconds timeout = std::chrono::minutes{1};
  bool split_synchronize = false;  // Into one part for each container, and then one for each pod.
  bool per_event_methods = false;  // As from NRI 0.12.
  std::chrono::sys_time<std::chrono::nanoseconds> date;  // Of the containers that it creates.

  explicit NriRuntime(std::filesystem::path socket) : path_(std::move(socket)) { listen(); }
  NriRuntime(const NriRuntime&) = delete;
  NriRuntime& operator=(const NriRuntime&) = delete;
  ~NriRuntime() { go_down(); }

  void listen() {
    listener_ = must(rpc::listen_at(path_));
    thread_ = std::jthread{[this] {
      for (pollfd waiting{listener_.get(), POLLIN, 0};
           poll(&waiting, 1, -1) > 0 && waiting.revents == POLLIN;) {
        greet(Descriptor{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)});
      }
    }};
  }
  // Its containers run on.
  void go_down() {
    shutdown(listener_.get(), SHUT_RDWR);
    thread_ = {};
    listener_ = {};
    plugin_.reset();
  }

  // The new container's id, or the plugin's refusal.
  rpc::Outcome<std::string> create(const NriPod& pod, double cpus, const std::string& name = "main",
                                   Bytes memory = gib(1),
                                   const std::vector<std::string>& env = {}) {
    const std::scoped_lock lock{mutex_};
    const std::string id = fmt::format("c{:063}", ++last_id_);
    Subject subject = describe(pod, id, name, cpus, memory);
    for (const auto& variable : env) subject.mutable_container()->add_env(variable);
    pods_[pod.sandbox.id()] = pod.sandbox;
    const auto reply = ask<nri::wire::Creation>("CreateContainer", subject);
    if (!reply) return std::unexpected(reply.error());
    apply(reply->updates());
    subject.mutable_container()->set_state(nri::wire::Container::RUNNING);
    containers_[id] = std::move(subject);
    resources(id).MergeFrom(reply->adjustment().os().resources());
    for (const auto& entry : reply->adjustment().env()) added_env[entry.key()] = entry.value();
    return id;
  }
  // A container that the plugin is not told of, or that someone else has pinned.
  std::string plant(const NriPod& pod, double cpus, const std::string& cpuset = "",
                    const std::string& name = "main") {
    const std::scoped_lock lock{mutex_};
    const std::string id = fmt::format("c{:063}", ++last_id_);
    pods_[pod.sandbox.id()] = pod.sandbox;
    containers_[id] = describe(pod, id, name, cpus, gib(1));
    containers_[id].mutable_container()->set_state(nri::wire::Container::RUNNING);
    resources(id).mutable_cpu()->set_cpus(cpuset);
    return id;
  }
  rpc::Outcome<> resize(const std::string& id, double cpus) {
    const std::scoped_lock lock{mutex_};
    Subject subject = containers_.at(id);
    *subject.mutable_resources() = nri_resources(cpus, {}, resources(id).has_memory());
    subject.mutable_resources()->clear_memory();
    const auto reply = ask<nri::wire::Updates>("UpdateContainer", subject);
    if (!reply) return std::unexpected(reply.error());
    resources(id).MergeFrom(subject.resources());
    apply(reply->updates());
    return {};
  }
  void stop(const std::string& id) {
    const std::scoped_lock lock{mutex_};
    containers_.at(id).mutable_container()->set_state(nri::wire::Container::STOPPED);
    apply(ask<nri::wire::Updates>("StopContainer", containers_.at(id)).value().updates());
  }
  void started(const std::string& id) {
    const std::scoped_lock lock{mutex_};
    tell(nri::wire::POST_START_CONTAINER, "PostStartContainer", containers_.at(id));
  }
  // Stops its containers, and then its sandbox, which stays listed.
  void end(const NriPod& pod) {
    const std::scoped_lock lock{mutex_};
    for (const auto& [id, it] : containers_) {
      if (it.pod().id() == pod.sandbox.id()) stop(id);
    }
    std::erase_if(containers_, [&](auto& it) { return it.second.pod().id() == pod.sandbox.id(); });
    Subject subject;
    *subject.mutable_pod() = pods_[pod.sandbox.id()] = pod.sandbox;
    pods_[pod.sandbox.id()].set_pid(0);
    tell(nri::wire::STOP_POD_SANDBOX, "StopPodSandbox", subject);
  }

  // What it has stored: "2-3", or nothing for a container that is not pinned.
  std::string cpus(const std::string& id) { return stored(id).cpus(); }
  std::string mems(const std::string& id) { return stored(id).mems(); }
  std::int64_t quota(const std::string& id) { return stored(id).quota().value(); }
  // How many updates it has applied since this was last asked.
  int take_update_count() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(updates_, 0);
  }

  // With no plugin to answer, it succeeds with nothing.
  rpc::Outcome<nri::Payload> call(nri::Call call) {
    const std::scoped_lock lock{mutex_};
    const auto start = Clock::now();
    const auto frame =
        plugin_ && plugin_->call(nri::Lane::plugin, std::move(call)) ? next_frame() : std::nullopt;
    round_trip = Clock::now() - start;
    if (frame && frame->kind == nri::Frame::Kind::call) {
      throw std::runtime_error("the plugin spoke unasked");
    }
    if (frame) return nri::read_answer(*frame);
    plugin_.reset();
    return {};
  }
  void send_bytes(std::string_view bytes) {
    const std::scoped_lock lock{mutex_};
    send(plugin_.value().descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  Clock::duration round_trip{};  // Of the last call.
  StringMap added_env;           // By all adjustments so far.

 private:
  Subject describe(const NriPod& pod, const std::string& id, const std::string& name, double cpus,
                   Bytes memory) const {
    Subject subject;
    *subject.mutable_pod() = pod.sandbox;
    auto& container = *subject.mutable_container();
    container.set_id(id);
    container.set_sandbox_id(pod.sandbox.id());
    container.set_name(name);
    container.set_created_at(date.time_since_epoch().count());
    const std::string& parent = pod.sandbox.os().cgroup_parent();
    const bool guaranteed = !parent.contains("burstable") && !parent.contains("besteffort");
    *container.mutable_os()->mutable_resources() = nri_resources(cpus, memory, guaranteed);
    return subject;
  }

  nri::wire::Resources& resources(const std::string& id) {
    return *containers_.at(id).mutable_container()->mutable_os()->mutable_resources();
  }
  nri::wire::Resources::Cpu stored(const std::string& id) {
    const std::scoped_lock lock{mutex_};
    return resources(id).cpu();
  }

  void apply(const google::protobuf::RepeatedPtrField<nri::wire::Update>& updates) {
    for (const auto& update : updates)
      resources(update.container_id()).MergeFrom(update.os().resources());
    updates_ += updates.size();
  }

  template <class Reply>
  rpc::Outcome<Reply> ask(const std::string& method, const rpc::Message& request) {
    const auto payload = call({method, request.SerializeAsString()});
    if (!payload) return std::unexpected(payload.error());
    Reply reply;
    if (!reply.ParseFromString(*payload)) throw std::runtime_error("unreadable reply to " + method);
    return reply;
  }

  void tell(nri::wire::Event event, const std::string& method, const Subject& subject) {
    nri::wire::StateChange change;
    change.set_event(event);
    *change.mutable_pod() = subject.pod();
    *change.mutable_container() = subject.container();
    per_event_methods ? ask<nri::wire::Empty>(method, subject).value()
                      : ask<nri::wire::Empty>("StateChange", change).value();
  }

  std::optional<nri::Frame> next_frame() {
    for (pollfd socket{plugin_->descriptor(), POLLIN, 0}; poll(&socket, 1, 60'000) > 0;) {
      auto frames = plugin_->receive();
      if (!frames) break;
      if (frames->size() > 1) throw std::runtime_error("the plugin spoke unasked");
      if (!frames->empty()) return std::move(frames->front());
    }
    return std::nullopt;
  }

  void greet(Descriptor socket) {
    const std::scoped_lock lock{mutex_};
    plugin_.emplace(std::move(socket));
    const auto registration = next_frame();
    if (!registration || !plugin_->answer(*registration, {})) return;
    nri::wire::ConfigureRequest configure;
    configure.set_runtime_name("test");
    configure.set_request_timeout(timeout.count());
    ask<nri::wire::ConfigureResponse>("Configure", configure).value();

    nri::wire::SynchronizeRequest part;
    const auto end_part = [&] {
      if (!split_synchronize) return;
      part.set_more(true);
      const auto reply = ask<nri::wire::Updates>("Synchronize", std::exchange(part, {})).value();
      if (plugin_ && (!reply.more() || reply.updates_size() > 0))
        throw std::runtime_error("a part was taken for the whole");
    };
    for (const auto& [id, it] : containers_) {
      if (it.container().state() != nri::wire::Container::STOPPED)
        *part.add_containers() = it.container();
      end_part();
    }
    for (const auto& [id, pod] : pods_) {
      *part.add_pods() = pod;
      end_part();
    }
    apply(ask<nri::wire::Updates>("Synchronize", part).value().updates());
  }

  const std::filesystem::path path_;
  std::recursive_mutex mutex_;
  std::optional<nri::Connection> plugin_;
  std::map<std::string, nri::wire::Sandbox> pods_;
  std::map<std::string, Subject> containers_;
  int last_id_ = 0;
  int updates_ = 0;
  Descriptor listener_;
  std::jthread thread_;
};

}  // namespace qrmd
