#include "host/status/explanation.h"

#include <nlohmann/json.hpp>
#include <set>

#include "host/status/chronicler.h"
#include "host/status/provenance.h"
#include "metrics/gauge_series.h"
#include "state/parsing.h"
#include "state/placement.h"

namespace qrmd::status {
namespace {

struct Candidate {
  PodUid uid;
  std::string name_space;
  std::string name;

  std::string full_name() const { return label_text(name_space) + "/" + label_text(name); }
  // As the pod spells it, or as we print it.
  bool goes_by(std::string_view wanted) const {
    return wanted == name || wanted == label_text(name) || wanted == name_space + "/" + name ||
           wanted == full_name();
  }
};

// Those that have left or were refused, oldest first, and then those in the ledger.
std::vector<Candidate> known_pods(const Snapshot& snapshot, const History& history) {
  std::vector<Candidate> known;
  history.for_each([&](const Story& story) {
    if (snapshot.pods().find(story.pod.uid) != nullptr) return;
    known.push_back({story.pod.uid, story.pod.name_space, story.pod.name});
  });
  for (const Pod* pod : pods_by_age(snapshot)) {
    known.push_back({pod->intent.uid, pod->intent.name_space, pod->intent.name});
  }
  return known;
}

std::string not_found(const std::vector<Candidate>& known, std::string_view wanted) {
  std::string message = fmt::format(
      "this node has no pod {}, and has not lately refused or removed one", quote(wanted));
  const std::string_view name = wanted.substr(wanted.find('/') + 1);
  const auto near = std::ranges::find_if(known, [&](const Candidate& pod) {
    constexpr std::size_t longest_compared = 64;
    if (pod.name.empty()) return false;
    return pod.name.starts_with(name) ||
           (std::max(name.size(), pod.name.size()) <= longest_compared &&
            edits_between(pod.name, name) <= 2);
  });
  return near == known.end() ? message : message + "; did you mean " + near->full_name() + "?";
}

// The lives of one pod, the latest last.
std::expected<std::vector<Candidate>, std::string> find(const std::vector<Candidate>& known,
                                                        std::string_view wanted) {
  std::vector<Candidate> lives;
  std::set<std::string> names;
  for (const Candidate& pod : known) {
    if (wanted == pod.uid.text || wanted == label_text(pod.uid.text)) return std::vector{pod};
    if (!pod.goes_by(wanted)) continue;
    lives.push_back(pod);
    names.insert(pod.full_name());
  }
  if (lives.empty()) return std::unexpected(not_found(known, wanted));
  if (names.size() == 1) return lives;
  return std::unexpected(fmt::format("{} pods are named {}; choose one of {}", names.size(),
                                     quote(wanted), fmt::join(names, ", ")));
}

std::string why_dedicated(const Topology& topology, const Rules& rules, const CpuGrant& grant) {
  if (rules.cpus == grant.cpus) return "The scheduler chose exactly these CPUs.";
  if (rules.binding == Binding::exclusive) {
    return fmt::format("The pod is exclusive, so it has all of NUMA node {}.", grant.nodes);
  }
  if (rules.l3_domains > 0) {
    return fmt::format("The pod claims {} whole L3, which no other pod may use.", rules.l3_domains);
  }
  std::set<std::size_t> caches;
  for (const CpuId cpu : grant.cpus) caches.insert(topology.cache_index(cpu));
  // The ledger does not say who picked them: they may have been taken over or adopted.
  return fmt::format(
      "{} owns {} CPUs for a request of {}. They lie in {} L3 of NUMA node {}, and {} of them make "
      "up whole cores.",
      grant.owner.empty() ? "The pod" : "The container", grant.cpus.size(), grant.request,
      caches.size(), topology.nodes_of(grant.cpus), topology.whole_cores(grant.cpus).size());
}

std::string why_these_cpus(const Snapshot& snapshot, const Pod& pod, const Container& container) {
  if (!container.claims.empty()) return "It runs on the CPUs of its DRA claims.";
  if (container.standing == Standing::waiting) {
    return fmt::format("It waits in the shared pool, and is tried again: {}.",
                       label_text(container.hindrance));
  }
  if (container.standing == Standing::predating) {
    return "It ran before qrmd came, so it stays in the shared pool until it restarts.";
  }
  const CpuGrant* grant = pod.cpu_grant(container.name);
  if (grant == nullptr || !pod.asked_for(Resource::cpu, container.name)) {
    return "It holds no CPUs: none were asked for, or the request was refused.";
  }
  const std::string where = grant->nodes.empty()
                                ? "the NUMA nodes that are open to its class"
                                : fmt::format("NUMA node {}, to which it is bound", grant->nodes);
  switch (grant->qos) {
    case QosClass::dedicated:
      return why_dedicated(snapshot.topology(), pod.rules(), *grant);
    case QosClass::shared:
      return fmt::format("{}It shares a pool of the CPUs that no pod owns, on {}.",
                         pod.rules().qos == QosClass::dedicated
                             ? "Only a request for whole CPUs is given its own. "
                             : "",
                         where);
    case QosClass::reclaimed:
      return fmt::format("It borrows the CPUs that are lent on {}, and gives way to other pods.",
                         where);
    case QosClass::system:
      return "It is a system pod, so it runs on the pools that it names, or else on the system "
             "CPUs, or else anywhere.";
  }
  std::unreachable();
}

std::string why_these_mems(const Pod& pod, const Container& container) {
  const MemoryGrant* grant = pod.memory_grant(container.name);
  if (grant == nullptr || !pod.asked_for(Resource::memory, container.name)) return "";
  if (grant->nodes.empty()) return " Its memory may come from any node that is open to its class.";
  return fmt::format(" Its memory is bound to NUMA node {}.", grant->nodes);
}

// What the pod shares with others, as the history names it.
std::vector<std::string> subjects_of(const Pod& pod, const Json& containers) {
  std::vector<std::string> subjects;
  for (const Json& container : containers) {
    if (container.contains("pool")) subjects.push_back(container["pool"].get<std::string>());
  }
  const auto floats = [](const MemoryGrant& grant) {
    return grant.qos == QosClass::shared && grant.nodes.empty();
  };
  if (std::ranges::any_of(pod.memory, floats)) subjects.emplace_back(open_memory);
  return subjects;
}

std::string_view state_of(const Story& story) {
  std::string_view state = "unplaced";
  for (const Event& event : story.events) {
    if (event.kind == Kind::refused) state = "refused";
    if (event.kind == Kind::granted) state = "unplaced";
    if (event.kind == Kind::evicted) state = "evicted";
    // A kubelet removes what a refused pod was given before.
    if (event.kind == Kind::removed && state == "unplaced") state = "removed";
  }
  return state;
}

Json describe_placed(const Snapshot& snapshot, const Conditions& conditions, const Pod& pod) {
  Json json = describe_pod(snapshot, conditions, pod);
  json["state"] = "placed";
  json["admitted"] = describe_time(pod.admitted);
  json["rules"] = describe_rules(pod.intent);
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    const Container& container = pod.containers[index];
    json["containers"][index]["why"] =
        why_these_cpus(snapshot, pod, container) + why_these_mems(pod, container);
  }
  return json;
}

Json notes_on(const Story& story, const Pod* pod, const Result<PodIntent>& reread) {
  Json notes = Json::array();
  if (!story.described) {
    notes.push_back(
        "Its labels and annotations are not remembered: the ledger keeps a pod's rules and grants, "
        "but its keys and history last only while qrmd runs and has room for them.");
  } else if (pod != nullptr && story.unkept.empty() && (!reread || reread->rules != pod->rules())) {
    notes.push_back(
        "These keys would now be read otherwise. The pod keeps the rules of its admission.");
  }
  for (const auto& key : story.unkept) {
    notes.push_back(fmt::format("{} was read, but is too long to remember.", quote(key)));
  }
  return notes;
}

}  // namespace

std::expected<Json, std::string> explain(const Snapshot& snapshot, const Conditions& conditions,
                                         std::string_view wanted) {
  const History& history = *conditions.history;
  auto lives = find(known_pods(snapshot, history), wanted);
  if (!lives) return failure(lives);
  const Candidate latest = std::move(lives->back());
  lives->pop_back();
  const Pod* pod = snapshot.pods().find(latest.uid);
  Story story = history.story(latest.uid).value_or(Story{});
  const auto reread = read_intent(story.pod, snapshot.machine());

  Json json;
  if (pod != nullptr) {
    json = describe_placed(snapshot, conditions, *pod);
    // Pools move often, and must not drown the pod's own story.
    constexpr std::ptrdiff_t most_shared = 8;
    const auto shared = history.shared_events(subjects_of(*pod, json["containers"]), story.arrived);
    story.events.insert(story.events.end(),
                        shared.end() - std::min(most_shared, std::ssize(shared)), shared.end());
    std::ranges::sort(story.events, {}, &Event::order);
  } else {
    json = identity(latest.uid.text, latest.name_space, latest.name);
    json["state"] = state_of(story);
    json["containers"] = Json::array();
    if (story.described && reread) json["rules"] = describe_rules(*reread);
  }
  if (story.described) json["keys"] = trace_keys(story.pod, snapshot.machine());
  json["notes"] = notes_on(story, pod, reread);
  json["events"] = json["earlierUids"] = Json::array();
  for (const Event& it : story.events) json["events"].push_back(describe_event(it, conditions.now));
  for (const Candidate& life : *lives) json["earlierUids"].push_back(label_text(life.uid.text));
  return json;
}

}  // namespace qrmd::status
