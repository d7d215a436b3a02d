#include "reactors/events/notices.h"

#include <algorithm>

#include "state/placement.h"

namespace qrmd {
namespace {

Notice notice(const PodIntent& pod, bool warning, std::string_view reason, std::string message) {
  return {pod.uid, pod.name_space, pod.name, warning, reason, std::move(message)};
}

template <class Grant>
const Grant* same_owner(const std::vector<Grant>& grants, const Grant& grant) {
  const auto found = std::ranges::find(grants, grant.owner, &Grant::owner);
  return found == grants.end() ? nullptr : &*found;
}

// Lists what moved, and why.
class Moves {
 public:
  template <class Grant, class Set>
  void compare(std::string_view what, const Grant& was, const Grant& is, Set Grant::* place) {
    if (was.*place == is.*place) return;
    const auto show = [](const Set& set) { return set.empty() ? "floating" : set.list(); };
    add(fmt::format(
        "{}{} changed from {} to {} because {}", what,
        is.owner.empty() ? "" : " of container " + quote(is.owner), show(was.*place),
        show(is.*place),
        was.request == is.request ? "advice or another pod called for it" : "its request changed"));
  }

  void compare_open_nodes(const NodeSet& was, const NodeSet& is) {
    if (was == is) return;
    const NodeSet lost = was - is;
    add(fmt::format("Memory nodes changed from {} to {} because {} NUMA node {}", was, is,
                    lost.empty() ? "bound pods left" : "pods were bound to",
                    lost.empty() ? is - was : lost));
  }

  void compare_squeeze(NumaId home, const NodeSet& was, const NodeSet& is) {
    if (was == is) return;
    add(fmt::format("CPU nodes changed from {} to {} because NUMA node {} has {} to lend", was, is,
                    home, is.contains(home) ? "CPUs again" : "no CPU left"));
  }

  const std::string& text() const { return text_; }

 private:
  void add(const std::string& move) { text_ += (text_.empty() ? "" : "; ") + move; }

  std::string text_;
};

// All its floating containers share the same nodes.
std::optional<std::string_view> floating_container(const Pod& was, const Pod& is) {
  for (const Container& container : is.containers) {
    const auto floats = [&](const Pod& pod) {
      const MemoryGrant* grant = pod.memory_grant(container.name);
      return grant != nullptr && grant->nodes.empty() &&
             pod.asked_for(Resource::memory, container.name);
    };
    if (floats(was) && floats(is)) return container.name;
  }
  return std::nullopt;
}

Moves moves_of_grants(const Pod& was, const Pod& is) {
  Moves moves;
  for (const CpuGrant& grant : is.cpu) {
    const CpuGrant* old = same_owner(was.cpu, grant);
    if (old == nullptr) continue;
    moves.compare("CPUs", *old, grant, &CpuGrant::cpus);
    if (old->cpus == grant.cpus) moves.compare("CPU nodes", *old, grant, &CpuGrant::nodes);
  }
  for (const MemoryGrant& grant : is.memory) {
    const MemoryGrant* old = same_owner(was.memory, grant);
    if (old != nullptr) moves.compare("Memory nodes", *old, grant, &MemoryGrant::nodes);
  }
  return moves;
}

std::string moves_of(const Snapshot& before, const Pod& was, const Snapshot& after, const Pod& is) {
  Moves moves = moves_of_grants(was, is);
  if (const auto container = floating_container(was, is)) {
    moves.compare_open_nodes(*mems_of(before, was, *container), *mems_of(after, is, *container));
  }
  if (const auto home = reclaimed_node(is); home && was.cpu_grant("") && is.cpu_grant("")) {
    moves.compare_squeeze(*home, before.topology().nodes_of(*cpus_of(before, was, "")),
                          after.topology().nodes_of(*cpus_of(after, is, "")));
  }
  return moves.text();
}

bool same_nodes_closed(const Snapshot& before, const Snapshot& after) {
  const auto closed = [](const NodeTally& node) {
    return std::array{node.memory_binders > 0, node.memory_exclusive > 0, node.reclaimed_pods > 0};
  };
  const auto lending = [](const Snapshot& it) { return it.topology().nodes_of(lendable_cpus(it)); };
  return lending(before) == lending(after) &&
         std::ranges::equal(before.tally().nodes, after.tally().nodes, {}, closed, closed);
}

}  // namespace

Notice refusal_notice(const PodIntent& pod, const Refusal& refusal) {
  return notice(pod, true, "Refused", refusal.message);
}

Notice dropped_notice(const PodIntent& pod, std::string_view why) {
  return notice(pod, true, "GrantDropped",
                fmt::format("qrmd restarted and could not keep a grant: {}", why));
}

Notice ignored_edit_notice(const PodIntent& pod, const Refusal& refusal) {
  return notice(pod, true, "EditIgnored", "The pod keeps its earlier settings: " + refusal.message);
}

Notice shared_notice(const PodIntent& pod, std::string_view container, std::string_view why) {
  return notice(
      pod, true, "RunsShared",
      fmt::format("Container {} runs in the shared pool for now: {}", quote(container), why));
}

std::vector<Notice> waiting_notices(const Snapshot& before, const Snapshot& after,
                                    const std::set<PodUid>& touched) {
  std::vector<Notice> notices;
  for (const PodUid& uid : touched) {
    const Pod* was = before.pods().find(uid);
    const Pod* is = after.pods().find(uid);
    if (is == nullptr) continue;
    for (const Container& container : is->containers) {
      const Container* old = was == nullptr ? nullptr : was->container(container.name);
      if (container.standing == Standing::waiting && (!old || old->standing != Standing::waiting)) {
        notices.push_back(shared_notice(is->intent, container.name, container.hindrance));
      }
    }
  }
  return notices;
}

std::string own_moves(const Pod& was, const Pod& is) { return moves_of_grants(was, is).text(); }

std::vector<Notice> move_notices(const Snapshot& before, const Snapshot& after,
                                 const std::set<PodUid>& touched) {
  std::vector<Notice> notices;
  const auto look_at = [&](const Pod& is) {
    const Pod* was = before.pods().find(is.intent.uid);
    if (was == nullptr || was->serial != is.serial) return;
    auto moves = moves_of(before, *was, after, is);
    if (!moves.empty()) notices.push_back(notice(is.intent, false, "Moved", std::move(moves)));
  };
  if (!same_nodes_closed(before, after)) {
    after.pods().for_each(look_at);
    return notices;
  }
  for (const PodUid& uid : touched) {
    if (const Pod* pod = after.pods().find(uid)) look_at(*pod);
  }
  return notices;
}

}  // namespace qrmd
