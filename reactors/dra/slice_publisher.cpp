#include "reactors/dra/slice_publisher.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace qrmd::dra {
namespace {

constexpr std::string_view kind = "resourceslices";
constexpr std::string_view api = "/apis/resource.k8s.io/v1";
constexpr auto component = "dra-slices";

std::string selector_for(const std::string& node) {
  return fmt::format("spec.nodeName={},spec.driver={}", node, driver);
}

std::string collection() { return fmt::format("{}/{}", api, kind); }
std::string path_of(const std::string& name) { return collection() + "/" + escaped(name); }
std::string name_of(const Json& object) { return object.at("metadata").at("name"); }

}  // namespace

Call slice_removal(const std::string& node) {
  return {kind, Verb::remove, collection() + api_path("?fieldSelector={}", selector_for(node))};
}

SlicePublisher::SlicePublisher(Client& client, const Dispatcher& dispatcher, const NodeWatch& node,
                               std::string node_name, Readiness& readiness)
    : client_(client),
      dispatcher_(dispatcher),
      node_(node),
      node_name_(std::move(node_name)),
      readiness_(readiness),
      alarm_(client.loop(), [this] { review(); }) {
  review_soon();
}

SlicePublisher::Slice SlicePublisher::gist_of(const Json& object) {
  Json spec = object.at("spec");
  const std::int64_t generation = std::exchange(spec.at("pool").at("generation"), 0);
  return {generation, std::hash<std::string>{}(to_body(spec))};
}

void SlicePublisher::listed(const Json& object) { listing_[name_of(object)] = gist_of(object); }

// A list follows any restart of the server, which is when its feature gates can change.
void SlicePublisher::list_ends(Instant /*began*/) {
  seen_ = std::exchange(listing_, {});
  settled_.reset();
  probe_wanted_ = true;
  review_soon();
}

void SlicePublisher::changed(const Json& object) {
  (*seen_)[name_of(object)] = gist_of(object);
  settled_.reset();
  review_soon();
}

void SlicePublisher::deleted(const Json& object) {
  seen_->erase(name_of(object));
  settled_.reset();
  review_soon();
}

void SlicePublisher::troubled(const std::string& problem) {
  if (problem.empty()) return;
  readiness_.degraded(component, "ResourceSlices cannot be watched: " + problem);
}

Json SlicePublisher::slice(const std::string& suffix, Json devices, std::size_t count) const {
  // A node's name may be as long as a slice's.
  const auto prefix = node_name_.size() <= 200 ? node_name_ : node_.node()->uid;
  Json object = {{"apiVersion", "resource.k8s.io/v1"}, {"kind", "ResourceSlice"}};
  object["metadata"]["name"] = fmt::format("{}-{}-{}", prefix, driver, suffix);
  object["metadata"]["ownerReferences"][0] = owner_reference(*node_.node());
  object["spec"] = {
      {"driver", driver},
      {"nodeName", node_name_},
      {"pool", {{"name", node_name_}, {"generation", generation_}, {"resourceSliceCount", count}}},
      {"devices", std::move(devices)}};
  return object;
}

void SlicePublisher::review() {
  if (busy_) return;
  const auto snapshot = dispatcher_.snapshot();
  if (!watch_ && snapshot->settings().dra_cpus.empty()) {
    // An earlier run may have left slices. Where none did, the right to delete them may be lacking.
    if (!std::exchange(removal_wanted_, false)) return;
    busy_ = true;
    client_.send(slice_removal(node_name_), [this](const Reply& reply) {
      removal_wanted_ = reply.transient();
      end_round({.status = 200});
    });
    return;
  }
  if (!watch_) {
    watch_.emplace(client_, kind, selector_for(node_name_), static_cast<Reader&>(*this), api);
  }
  if (!seen_ || !node_.node()) return;
  if (probe_wanted_) {
    probe(*snapshot);
    return;
  }
  auto stocks = stocks_of(*snapshot, *shareable_);
  if (stocks == settled_) return;
  plan_writes(snapshot->topology(), stocks);
  if (writes_.empty()) {
    settled_ = std::move(stocks);
    readiness_.recovered(component);
  } else {
    write_next();
  }
}

// A server whose gate is off drops the fields of a shareable device without a word. A dry run
// shows that, and no scheduler sees the crippled device.
void SlicePublisher::probe(const Snapshot& snapshot) {
  const Topology& topology = snapshot.topology();
  const Stock sample{.domain = topology.cache(topology.cpus().front()), .cpus = 1};
  const Json object = slice("probe", device_lists(topology, {sample}).front(), 1);
  busy_ = true;
  probe_wanted_ = false;
  client_.send({kind, Verb::create, collection() + "?dryRun=All", to_body(object)},
               [this](const Reply& reply) {
                 if (!reply.ok()) {
                   end_round(reply);
                   return;
                 }
                 const bool shareable =
                     Json::parse(reply.body, nullptr, false)
                         .contains("/spec/devices/0/allowMultipleAllocations"_json_pointer);
                 if (std::exchange(shareable_, shareable) != shareable && !shareable) {
                   spdlog::warn(
                       "dra: the feature gate DRAConsumableCapacity is off, so each domain "
                       "is published either whole or by the CPU");
                 }
                 busy_ = false;
                 review();
               });
}

// A scheduler uses a pool only while it sees every slice of its highest generation.
void SlicePublisher::plan_writes(const Topology& topology, const std::vector<Stock>& stocks) {
  for (const auto& [name, seen] : *seen_) generation_ = std::max(generation_, seen.generation);
  auto lists = device_lists(topology, stocks);
  std::map<std::string, Json> wanted;
  for (std::size_t index = 0; index < lists.size(); ++index) {
    Json object = slice(fmt::format("{:03}", index), std::move(lists[index]), lists.size());
    const auto name = name_of(object);
    wanted[name] = std::move(object);
  }
  const auto as_wanted = [&](const Slices::value_type& seen) {
    const auto object = wanted.find(seen.first);
    return object != wanted.end() && gist_of(object->second) == seen.second;
  };
  if (seen_->size() == wanted.size() && std::ranges::all_of(*seen_, as_wanted)) return;
  ++generation_;
  for (auto& [name, object] : wanted) {
    object["spec"]["pool"]["generation"] = generation_;
    writes_.push_back(
        {kind, Verb::apply, path_of(name) + "?fieldManager=qrmd&force=true", to_body(object)});
  }
  for (const auto& [name, seen] : *seen_) {
    if (!wanted.contains(name)) writes_.push_back({kind, Verb::remove, path_of(name)});
  }
}

void SlicePublisher::write_next() {
  busy_ = true;
  settled_.reset();
  Call call = std::move(writes_.front());
  writes_.pop_front();
  const bool removes = call.verb == Verb::remove;
  client_.send(std::move(call), [this, removes](const Reply& reply) {
    const bool done = reply.ok() || (removes && reply.status == 404);
    done && !writes_.empty() ? write_next() : end_round(done ? Reply{.status = 200} : reply);
  });
}

// The pause lets the watch bring back what was written.
void SlicePublisher::end_round(const Reply& reply) {
  failures_.note("publish the ResourceSlices", reply);
  if (!reply.ok()) {
    readiness_.degraded(component, "ResourceSlices cannot be written: " + reply.problem);
    probe_wanted_ = true;
  }
  writes_.clear();
  busy_ = false;
  backoff_.attempted(Steady::now());
  review_soon();
}

}  // namespace qrmd::dra
