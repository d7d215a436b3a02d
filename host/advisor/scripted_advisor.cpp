#include "host/advisor/scripted_advisor.h"

#include <condition_variable>
#include <mutex>

#include "host/advisor/cpu_advisor.pb.h"
#include "host/advisor/protocol.h"
#include "host/rpc/client.h"
#include "host/rpc/server.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

void set_knobs(advisorsvc::Knobs& knobs, const StringMap& values) {
  knobs.mutable_values()->mutable_by_name()->insert(values.begin(), values.end());
}

void add_entry(cpuadvisor::Advice& advice, const std::string& owner, const std::string& name,
               const std::string& pool, const std::map<std::int64_t, std::uint64_t>& counts) {
  auto& entry = (*(*advice.mutable_owners())[owner].mutable_entries())[name];
  entry.set_pool(pool);
  for (const auto& [node, count] : counts) {
    auto& block = *(*entry.mutable_nodes())[node].add_blocks();
    block.set_cpus(count);
    block.set_id(fmt::format("{}@{}", owner, node));  // A pod's containers share their CPUs.
  }
}

void keep_as_it_is(cpuadvisor::Advice& advice, const std::string& owner, const std::string& name,
                   const cpuadvisor::Holding& held) {
  const bool reserve = name.empty() && owner == reserve_pool;
  if (name.empty() && !reserve) return;
  std::map<std::int64_t, std::uint64_t> counts;
  if (reserve) counts[any_node] = 0;
  if (reserve || held.pool() == dedicated_pool) {
    for (const auto& [node, list] : held.cpus()) {
      counts[reserve ? any_node : static_cast<std::int64_t>(node)] +=
          CpuSet::parse(list).value_or(CpuSet{}).size();
    }
  }
  add_entry(advice, owner, name, held.pool(), counts);
}

cpuadvisor::Advice cpu_advice(const Script& script, const cpuadvisor::Checkpoint& checkpoint) {
  cpuadvisor::Advice advice;
  set_knobs(*advice.add_knobs(), script.cpu_knobs);
  if (script.pools.empty()) return advice;
  for (const auto& [pool, counts] : script.pools) add_entry(advice, pool, "", pool, counts);
  for (const auto& [owner, holdings] : checkpoint.owners()) {
    for (const auto& [name, held] : holdings.entries()) keep_as_it_is(advice, owner, name, held);
  }
  return advice;
}

advisorsvc::Advice memory_advice(const Script& script) {
  advisorsvc::Advice advice;
  set_knobs(*advice.add_knobs(), script.memory_knobs);
  for (const auto& [id, values] : script.container_knobs) {
    set_knobs((*(*advice.mutable_pods())[id.pod.text].mutable_containers())[id.name], values);
  }
  return advice;
}

class Player final : public ScriptedAdvisor {
 public:
  explicit Player(const std::filesystem::path& dir)
      : dir_(dir), plugin_(plugin_socket(dir, Resource::cpu)) {}

  std::expected<void, std::string> serve(Mode mode) {
    mode_ = mode;
    for (const Resource resource : {Resource::cpu, Resource::memory}) {
      auto methods = mode == Mode::polled ? polled(resource) : streaming(resource);
      auto server = rpc::Server::start(advisor_socket(dir_, resource), std::move(methods));
      if (!server) return failure(server);
      servers_.push_back(std::move(*server));
    }
    return {};
  }

  ~Player() override {
    const std::scoped_lock lock{mutex_};
    release_calls();
    for (const auto& [resource, stream] : streams_) stream->finish({});
  }

  bool give(const Script& script) override {
    std::unique_lock lock{mutex_};
    script_ = script;
    release_calls();
    if (mode_ == Mode::polled) return true;
    if (!opened_.wait_for(lock, std::chrono::minutes{1}, [&] { return streams_.size() == 2; })) {
      return false;
    }
    const auto checkpoint =
        plugin_.call<cpuadvisor::Checkpoint>(get_checkpoint_method, advisorsvc::Empty{});
    return checkpoint && streams_[Resource::cpu]->write(cpu_advice(script, *checkpoint)) &&
           streams_[Resource::memory]->write(memory_advice(script));
  }

  void hang() override {
    const std::scoped_lock lock{mutex_};
    hanging_ = true;
  }

  std::set<ContainerId> known(Resource resource) const override {
    const std::scoped_lock lock{mutex_};
    return known_.contains(resource) ? known_.at(resource) : std::set<ContainerId>{};
  }

  std::size_t unanswered_calls() const override {
    const std::scoped_lock lock{mutex_};
    return unanswered_.size();
  }

 private:
  template <class Request, class Handle>
  rpc::Methods::value_type method(Resource resource, std::string_view name, Handle handle) {
    return {advisor_method(resource, name),
            rpc::taking<Request>([this, handle](const Request& request, const rpc::CallPtr& call) {
              const std::scoped_lock lock{mutex_};
              hanging_ ? unanswered_.push_back(call) : handle(request, call);
            })};
  }

  rpc::Methods polled(Resource resource) {
    const auto answer = [this](const auto& request, const rpc::CallPtr& call) {
      call->reply(advise(request));
    };
    return {resource == Resource::cpu
                ? method<cpuadvisor::AdviceRequest>(resource, "GetAdvice", answer)
                : method<advisorsvc::AdviceRequest>(resource, "GetAdvice", answer)};
  }

  cpuadvisor::Advice advise(const cpuadvisor::AdviceRequest& request) {
    auto& known = known_[Resource::cpu] = {};
    cpuadvisor::Checkpoint checkpoint;
    for (const auto& [owner, entries] : request.owners()) {
      for (const auto& [name, entry] : entries.entries()) {
        (*(*checkpoint.mutable_owners())[owner].mutable_entries())[name] = entry.holding();
        if (!name.empty()) known.insert({{owner}, name});
      }
    }
    return cpu_advice(script_, checkpoint);
  }

  advisorsvc::Advice advise(const advisorsvc::AdviceRequest& request) {
    auto& known = known_[Resource::memory] = {};
    for (const auto& [uid, pod] : request.pods()) {
      for (const auto& [name, container] : pod.containers()) known.insert({{uid}, name});
    }
    return memory_advice(script_);
  }

  rpc::Methods streaming(Resource resource) {
    const auto open = [this, resource](const auto& /*empty*/, const rpc::CallPtr& call) {
      streams_[resource] = call;
      opened_.notify_all();
    };
    const auto add = [this, resource](const auto& container, const rpc::CallPtr& call) {
      known_[resource].insert({{container.pod_uid()}, container.name()});
      call->reply(advisorsvc::Empty{});
    };
    const auto remove = [this, resource](const auto& pod, const rpc::CallPtr& call) {
      std::erase_if(known_[resource], [&](const auto& id) { return id.pod.text == pod.uid(); });
      call->reply(advisorsvc::Empty{});
    };
    return {method<advisorsvc::Empty>(resource, "ListAndWatch", open),
            method<advisorsvc::Container>(resource, "AddContainer", add),
            method<advisorsvc::PodReference>(resource, "RemovePod", remove)};
  }

  void release_calls() {
    hanging_ = false;
    for (const auto& call : std::exchange(unanswered_, {})) {
      call->finish({rpc::Code::unavailable, "the advisor was hanging"});
    }
  }

  std::filesystem::path dir_;
  Mode mode_ = Mode::polled;
  rpc::Client plugin_;
  mutable std::mutex mutex_;
  std::condition_variable opened_;
  Script script_;
  bool hanging_ = false;
  std::vector<rpc::CallPtr> unanswered_;
  std::map<Resource, rpc::CallPtr> streams_;
  std::map<Resource, std::set<ContainerId>> known_;
  std::vector<std::unique_ptr<rpc::Server>> servers_;
};

}  // namespace

std::expected<std::unique_ptr<ScriptedAdvisor>, std::string> ScriptedAdvisor::start(
    const std::filesystem::path& dir, Mode mode) {
  auto player = std::make_unique<Player>(dir);
  if (const auto served = player->serve(mode); !served) return failure(served);
  return player;
}

}  // namespace qrmd
