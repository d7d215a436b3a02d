#include "host/status/description.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "metrics/gauge_series.h"
#include "state/headroom.h"
#include "state/placement.h"

namespace qrmd::status {
namespace {

double in_cpus(MilliCpu cpu) { return static_cast<double>(cpu.value) / 1000; }

Json describe_caches(const Topology& topology, CpuSet cpus) {
  Json caches = Json::array();
  while (!cpus.empty()) {
    const CpuSet& cache = topology.cache(cpus.front());
    Json json{{"cores", Json::array()}};
    if (std::ranges::count(topology.l3s(), cache) > 0) json["l3"] = format_as(cache.front());
    for (CpuSet left = cpus & cache; !left.empty();) {
      Json& core = json["cores"].emplace_back();
      for (const CpuId cpu : topology.siblings(left.front())) {
        if (left.contains(cpu)) core.push_back(format_as(cpu));
        left.erase(cpu);
      }
    }
    caches.push_back(std::move(json));
    cpus -= cache;
  }
  return caches;
}

Json describe_sockets(const Topology& topology) {
  Json sockets = Json::array();
  for (const CpuSet& cpus : topology.sockets()) {
    Json nodes = Json::array();
    for (const NumaId id : topology.nodes_of(cpus)) {
      nodes.push_back({{"id", format_as(id)},
                       {"caches", describe_caches(topology, cpus & topology.node(id).cpus)}});
    }
    sockets.push_back({{"id", sockets.size()}, {"nodes", std::move(nodes)}});
  }
  return sockets;
}

Json describe_nodes(const Snapshot& snapshot) {
  auto lent_cpus = cpu_headroom(snapshot);
  auto lent_memory = memory_headroom(snapshot);
  Json nodes = Json::array();
  for (const NumaNode& node : snapshot.topology().nodes()) {
    const auto memory = [&](Bytes page) {
      return Json{{"allocatable", amount_of(snapshot.machine().allocatable(node.id), page).value},
                  {"free", free_memory(snapshot, node.id, page).value}};
    };
    Json huge = Json::object();
    for (const auto& [page, total] : node.memory) {
      if (page != ordinary_pages && total.value > 0) huge[to_string(page)] = memory(page);
    }
    nodes.push_back(
        {{"id", format_as(node.id)},
         {"cpus", node.cpus.list()},
         {"memory", memory(ordinary_pages)},
         {"hugePages", std::move(huge)},
         {"headroom",
          {{"cpus", in_cpus(lent_cpus[node.id])}, {"memory", lent_memory[node.id].value}}}});
  }
  return nodes;
}

Json describe_pools(const Snapshot& snapshot) {
  Json pools = Json::array();
  const auto add = [&](std::string_view name, const CpuSet& cpus, MilliCpu requested) {
    pools.push_back({{"name", label_text(name)},
                     {"cpus", cpus.list()},
                     {"size", cpus.size()},
                     {"requestedCpus", in_cpus(requested)}});
  };
  const Tally& tally = snapshot.tally();
  for (const auto& [id, pool] : snapshot.pools->shared) {
    const auto load = tally.pools.find(id);
    const bool has_reserve = id == PoolId{std::string{default_pool}};
    add(to_string(id), has_reserve ? pool.cpus | shared_reserve(snapshot.settings()) : pool.cpus,
        load == tally.pools.end() ? MilliCpu{} : load->second.requested);
  }
  MilliCpu lent = tally.reclaimed_cpu;
  for (const NodeTally& node : tally.nodes) lent += node.reclaimed_cpu;
  add(reclaim_pool, reclaim_cpus(snapshot), lent);
  return pools;
}

Json identity_of(const auto& it) { return identity(it.uid.text, it.name_space, it.name); }

Json describe_claims(const Snapshot& snapshot, Audience audience) {
  Json claims = Json::array();
  for (const auto& [uid, claim] : snapshot.claims()) {
    Json& json = claims.emplace_back();
    if (audience == Audience::owner) {
      json = identity_of(claim);
      json["pods"] = Json::array();
      for (const PodUid& pod : claim.pods) json["pods"].push_back(label_text(pod.text));
    }
    json["cpus"] = claim.cpus.list();
  }
  return claims;
}

Json describe_container(const Snapshot& snapshot, const Throttles& throttles, const Pod& pod,
                        const Container& container, Audience audience) {
  const CpuGrant* grant = pod.cpu_grant(container.name);
  const QosClass qos = grant != nullptr ? grant->qos : pod.rules().qos;
  const auto cpus = cpus_now(snapshot, throttles, pod, container.name);
  Json json{{"name", label_text(container.name)}, {"class", to_string(qos)}};
  json["requestedMemory"] = ordinary(container.requests.memory).value;
  if (audience == Audience::anyone) return json;

  json["requestedCpus"] = in_cpus(container.requests.cpu.value_or(MilliCpu{}));
  json["standing"] = to_string(container.standing);
  if (cpus) json["cpus"] = cpus->list();
  if (const auto mems = mems_of(snapshot, pod, container.name)) json["mems"] = mems->list();
  for (const ClaimUid& claim : container.claims) json["claims"].push_back(label_text(claim.text));
  if (!cpus || grant == nullptr || !container.claims.empty()) return json;
  if (qos == QosClass::reclaimed) json["pool"] = reclaim_pool;
  if (qos == QosClass::shared) {
    json["pool"] = label_text(to_string(pool_of(snapshot, pod, container.name)));
  }
  return json;
}

Json describe_throttle(const Suppression& hold, const Throttle* throttle, Audience audience) {
  Json json{{"level", hold.level}};
  if (audience == Audience::anyone) return json;
  json["seconds"] = (Moment::clock::now() - hold.since) / std::chrono::seconds{1};
  if (throttle == nullptr) return json;
  if (throttle->cpu) json["capCpus"] = in_cpus(*throttle->cpu);
  if (!throttle->keep_off.empty()) json["keptOff"] = throttle->keep_off.list();
  return json;
}

Json describe_pressure(const Snapshot& snapshot, const Conditions& conditions) {
  Json pressure = Json::array();
  if (conditions.history == nullptr) return pressure;
  // Copied first, since the suppressor may be waiting for the history.
  std::vector<std::pair<PodUid, Event>> stalls;
  conditions.history->for_each([&](const Story& story) {
    for (const Event& event : story.events) {
      if (event.kind != Kind::stalled || conditions.now - event.last > History::episode) continue;
      stalls.emplace_back(story.pod.uid, event);
    }
  });
  std::ranges::stable_sort(stalls, std::greater{}, [](const auto& it) { return it.second.lost; });
  for (const auto& [uid, event] : stalls) {
    const Pod* victim = snapshot.pods().find(uid);
    if (victim == nullptr) continue;
    Json& json = pressure.emplace_back(describe_event(event, conditions.now));
    json.erase("kind");
    json.erase("message");
    json["victim"] = identity_of(victim->intent);
  }
  return pressure;
}

}  // namespace

Json describe_pod(const Snapshot& snapshot, const Conditions& conditions, const Pod& pod,
                  Audience audience) {
  Json json = identity_of(pod.intent);
  json["class"] = to_string(pod.rules().qos);
  json["ownCpus"] = pod.cpus().list();
  Json& containers = json["containers"] = Json::array();
  for (const Container& container : pod.containers) {
    containers.push_back(
        describe_container(snapshot, *conditions.throttles, pod, container, audience));
  }
  if (const auto hold = conditions.suppressions.find(pod.intent.uid);
      hold != conditions.suppressions.end()) {
    json["throttle"] =
        describe_throttle(hold->second, throttle_of(*conditions.throttles, pod), audience);
  }
  return json;
}

Json describe_node(const Snapshot& snapshot, const Conditions& conditions, Audience audience) {
  Json json{{"time", describe_time(conditions.now)},
            {"cpuCount", snapshot.topology().cpus().size()},
            {"reservedCpus", snapshot.settings().reserved_cpus.list()},
            {"systemCpus", snapshot.settings().system_cpus.list()},
            {"sockets", describe_sockets(snapshot.topology())},
            {"nodes", describe_nodes(snapshot)},
            {"pools", describe_pools(snapshot)},
            {"claims", describe_claims(snapshot, audience)},
            {"sensing", conditions.sensing},
            {"pressure", describe_pressure(snapshot, conditions)},
            {"degraded", Json::object()}};
  for (const auto& [part, why] : conditions.degraded) json["degraded"][part] = label_text(why);
  Json& pods = json["pods"] = Json::array();
  for (const Pod* pod : pods_by_age(snapshot)) {
    pods.push_back(describe_pod(snapshot, conditions, *pod, audience));
  }
  return json;
}

Json describe_event(const Event& event, Time now) {
  Json json{{"kind", to_string(event.kind)},
            {"message", label_text(event.message)},
            {"count", event.count},
            {"first", describe_time(event.first)},
            {"last", describe_time(event.last)},
            {"secondsAgo", std::max(now - event.last, std::chrono::seconds{}).count()}};
  if (!event.other.empty()) json["otherPod"] = label_text(event.other);
  if (event.node) {
    json["node"] = format_as(*event.node);
    json["lostSeconds"] = std::chrono::duration<double>{event.lost}.count();
  }
  return json;
}

// A pod from the kubelet's checkpoint has no name until a door tells it.
Json identity(std::string_view uid, std::string_view name_space, std::string_view name) {
  return {{"uid", label_text(uid)},
          {"namespace", label_text(name_space)},
          {"name", label_text(name.empty() ? uid : name)}};
}

Json describe_time(Time time) {
  return fmt::format("{:%FT%T}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

std::vector<const Pod*> pods_by_age(const Snapshot& snapshot) {
  std::vector<const Pod*> pods;
  snapshot.pods().for_each([&](const Pod& pod) { pods.push_back(&pod); });
  std::ranges::sort(pods, {}, &Pod::serial);
  return pods;
}

}  // namespace qrmd::status
