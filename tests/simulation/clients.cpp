#include "tests/simulation/clients.h"

namespace qrmd {

Request Clients::next(const Snapshot& seen) {
  // A runtime tells what it runs before it asks for anything.
  if (door_ == Door::nri && !seen.tenure->since) return census(seen);
  if (dice_.chance(15)) return dice_.advice(seen);
  if (door_ == Door::nri && dice_.chance(20)) return census(seen);
  if (dice_.chance(30)) return reload(seen);
  if (door_ == Door::nri && !seen.settings().dra_cpus.empty() && dice_.chance(4)) {
    return about_claim(fmt::format("c{}", dice_.below(3)), seen);
  }
  return about(fmt::format("p{}", dice_.below(8)), seen);
}

Request Clients::about(const std::string& name, const Snapshot& seen) {
  const auto known = pods_.find(name);
  if (known == pods_.end()) {
    return through_door(pods_[name] = dice_.any_pod(name, seen.machine()), seen);
  }
  if (dice_.chance(5)) {
    pods_.erase(known);
    return Remove{{name}};
  }
  if (dice_.chance(10)) return SetTraits{{name}, {.priority = static_cast<int>(dice_.below(3))}};
  if (dice_.chance(10)) return Finish{{{name}, "setup"}};
  return through_door(known->second, seen);
}

Request Clients::through_door(Admit& pod, const Snapshot& seen) {
  auto& [intent, containers] = pod;
  Container& container = containers.at(dice_.below(containers.size()));
  const bool resize = container.role != Role::init && dice_.chance(5);
  if (resize) container = dice_.sized(container.name, container.role, intent.rules, seen.machine());
  if (door_ == Door::whole) return pod;
  if (door_ == Door::nri) return Place{{intent, container, resize}};
  const auto nodes = seen.topology().nodes();
  return Allocate{dice_.chance(2) ? Resource::cpu : Resource::memory,
                  {intent, container, resize},
                  dice_.chance(2) ? NodeSet{} : NodeSet{nodes[dice_.below(nodes.size())].id}};
}

// The scheduler's view may be out of date, so a claim can ask for what has been sold since.
Request Clients::about_claim(const std::string& name, const Snapshot& seen) {
  if (!seen.claims().contains({name})) {
    if (auto sold = dice_.sale(name, seen)) return *sold;
  }
  if (dice_.chance(4)) return Unprepare{{name}};
  if (dice_.chance(4)) return Remove{{name}};
  return on_claims(pod(name, shared(), 1), {{name}});
}

// A runtime that has come back, whose containers may have been pinned by anyone meanwhile.
Request Clients::census(const Snapshot& seen) {
  Adopt adopt{.census = std::vector<PodUid>{}};
  for (const auto& [name, pod] : pods_) {
    adopt.census->push_back({name});
    for (const auto& container : pod.containers) {
      if (container.role == Role::init) continue;
      adopt.containers.push_back({{pod.pod, container}, dice_.some(seen.topology().cpus(), 6)});
    }
  }
  return adopt;
}

Request Clients::reload(const Snapshot& seen) {
  Settings settings = seen.settings();
  settings.reserved_cpus = dice_.reservation(seen.topology());
  return Reconfigure{must(Machine::make(seen.topology(), settings))};
}

}  // namespace qrmd
