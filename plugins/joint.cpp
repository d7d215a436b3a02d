#include "plugins/joint.h"

#include <deque>
#include <set>

#include "plugins/binding.h"
#include "plugins/candidacy.h"
#include "plugins/owner.h"

namespace qrmd {
namespace {

struct Opinion {
  Hints hints;
  Costing cost_of;
};

struct Merged {
  NodeSet nodes;
  std::size_t votes = 0;  // How many policies prefer it.
};

// The offered sets of one width that are preferred by some policy, or by none.
std::vector<Merged> offers(const std::vector<Opinion>& opinions, std::size_t width,
                           bool preferred) {
  std::vector<Merged> sets;
  for (const auto& opinion : opinions) {
    for (const auto& hint : opinion.hints) {
      if (hint.preferred != preferred || hint.nodes.size() != width) continue;
      auto known = std::ranges::find(sets, hint.nodes, &Merged::nodes);
      if (known == sets.end()) known = sets.insert(known, {hint.nodes});
      if (preferred) ++known->votes;
    }
  }
  return sets;
}

std::optional<Merged> cheapest(const Ask& ask, const std::vector<Opinion>& opinions,
                               const std::vector<Merged>& sets) {
  std::optional<Merged> best;
  std::pair<std::size_t, std::pair<std::size_t, std::size_t>> best_rank;
  std::vector<Cost> lowest;
  std::vector<Cost> costs;
  for (const auto& set : sets) {
    const std::pair rank{opinions.size() - set.votes, remoteness(ask, set.nodes)};
    if (best && rank > best_rank) continue;
    costs.clear();
    for (const auto& opinion : opinions) {
      const auto cost = opinion.cost_of(set.nodes);
      if (!cost) break;
      costs.push_back(*cost);
    }
    if (costs.size() < opinions.size() || (best && rank == best_rank && costs >= lowest)) continue;
    best = set;
    best_rank = rank;
    lowest = costs;
  }
  return best;
}

// Tries each policy's offers on the others, so the work is their sum and not their product.
std::optional<Merged> merge(const Ask& ask, const std::vector<Opinion>& opinions) {
  std::size_t narrowest = 1;
  for (const auto& opinion : opinions) {
    if (opinion.hints.empty()) return std::nullopt;
    narrowest = std::max(narrowest, opinion.hints.front().nodes.size());
  }
  for (const bool preferred : {true, false}) {
    for (auto width = narrowest; width <= ask.topology().nodes().size(); ++width) {
      if (auto best = cheapest(ask, opinions, offers(opinions, width, preferred))) return best;
    }
  }
  return std::nullopt;
}

class Joint {
 public:
  Joint(const Policies& policies, Snapshot& proposal, Pod pod, bool resize, Time now)
      : policies_(policies),
        proposal_(proposal),
        pod_(std::move(pod)),
        resize_(resize),
        now_(now) {}

  Result<> admit(const Admit& request) {
    std::vector<Container> containers = request.containers;
    // The init containers of a running pod have ended, and those of a bound pod get no grant.
    const bool bound = pod_.rules().bound();
    if (resize_ || bound)
      std::erase_if(containers, [](const auto& it) { return it.role == Role::init; });
    for (const auto& known : pod_.containers) {
      if (known.role == Role::init) continue;
      if (std::ranges::find(containers, known.name, &Container::name) != containers.end()) continue;
      return refuse(Cause::fixed, "a resize cannot remove container {}", quote(known.name));
    }
    const bool whole = pod_.rules().ownership == Ownership::pod;
    if (!whole && resize_) {
      if (auto shrunk = shrink(containers); !shrunk) return shrunk;
    }
    for (const auto& container : containers) {
      const auto noted = container_for(pod_, container);
      if (!noted) return failure(noted);
      (*noted)->requests = larger_of(lasting_requests({}), container.requests);
    }
    pod_.intent.total = larger_of(request.pod.total, bound ? lasting_requests(containers)
                                                           : peak_requests(request.containers));
    return whole ? place("", std::nullopt) : place_each(containers);
  }

  // For an owner that comes alone, while the pod's other containers may be yet to come.
  Result<> place_alone(std::string_view owner) {
    if (owner.empty() || resize_ || pod_.rules().topology_scope == TopologyScope::container) {
      return place(owner, std::nullopt);
    }
    const auto nodes = pod_.nodes().empty() ? align_total(owner) : pod_.nodes();
    if (!nodes) return failure(nodes);
    if (auto placed = place(owner, *nodes); !placed) return placed;
    const bool one_node = pod_.rules().topology_policy == TopologyPolicy::single_numa_node;
    return one_node ? check_within(*nodes) : Result<>{};
  }

  // The first resource must stay. The others may follow it, if they cannot.
  bool keep(std::string_view owner, const Running& found) {
    for (const auto& policy : policies_) {
      const Candidacy candidacy{*policy, proposal_, pod_, owner, false, now_};
      auto kept = policy->keep(candidacy.ask(), found);
      if (!kept && policy == policies_.front()) return false;
      auto granted = kept ? Result<Pod>{std::move(*kept)} : candidacy.grant({});
      if (!granted) return false;
      pod_ = std::move(*granted);
      proposal_.put(pod_);
    }
    return true;
  }

 private:
  // The nodes that would suit the whole pod's request.
  Result<NodeSet> align_total(std::string_view owner) const {
    Pod whole = pod_;
    Requests& requests = (*container_for(whole, {std::string{owner}}))->requests;
    requests = larger_of(requests, pod_.intent.total);
    requests.cpu->value -= requests.cpu->value % whole_cpus(1).value;
    return Joint{policies_, proposal_, std::move(whole), false, now_}.align(owner);
  }

  Result<> check_within(const NodeSet& nodes) const {
    if (!strict() || nodes.empty() || nodes.contains(pod_.nodes())) return {};
    return refuse(Cause::alignment,
                  "its containers do not all fit NUMA nodes {}, as topology policy {} demands",
                  nodes, pod_.rules().topology_policy);
  }

  // What one container gives up, another may need.
  Result<> shrink(const std::vector<Container>& containers) {
    for (const auto& container : containers) {
      const auto known = std::ranges::find(pod_.containers, container.name, &Container::name);
      if (known == pod_.containers.end()) continue;
      const Requests smaller = smaller_of(known->requests, container.requests);
      if (smaller == known->requests) continue;
      known->requests = smaller;
      if (auto shrunk = grant(container.name, {}); !shrunk) return shrunk;
    }
    return {};
  }

  Result<> place_each(std::vector<Container> containers) {
    // The shared ones go first, so that the dedicated ones leave room for them.
    const std::span dedicated{std::ranges::stable_partition(containers, [&](const Container& it) {
      return class_of(pod_, it.name) != QosClass::dedicated;
    })};
    const auto shared = std::span{containers}.first(containers.size() - dedicated.size());
    if (auto placed = place_all(shared, std::nullopt); !placed) return placed;
    if (dedicated.empty() || pod_.rules().topology_scope == TopologyScope::container) {
      return place_all(dedicated, std::nullopt);
    }
    const auto nodes = align("");
    if (!nodes) return failure(nodes);
    if (auto placed = place_all(dedicated, *nodes); !placed) return placed;
    return check_within(*nodes);
  }

  Result<> place_all(std::span<const Container> containers, const std::optional<NodeSet>& given) {
    for (const auto& container : containers) {
      if (auto placed = place(container.name, given); !placed) {
        placed.error().message.insert(0, fmt::format("container {}: ", quote(container.name)));
        return placed;
      }
    }
    return {};
  }

  bool strict() const {
    const auto policy = pod_.rules().topology_policy;
    return policy == TopologyPolicy::restricted || policy == TopologyPolicy::single_numa_node;
  }

  Result<> place(std::string_view owner, const std::optional<NodeSet>& given) {
    if (!given || given->empty()) {
      const auto nodes = given ? NodeSet{} : align(owner);
      return nodes ? grant(owner, *nodes) : failure(nodes);
    }
    const auto inside = grows(owner) ? survey(owner, *given) : Survey{};
    return grant(owner, inside && inside->merged ? inside->merged->nodes : *given);
  }

  bool grows(std::string_view owner) const {
    const Requests asked = requests_of(pod_, owner);
    if (owner.empty() && pod_.rules().ownership == Ownership::container) {
      return std::ranges::any_of(pod_.containers, [&](const auto& it) { return grows(it.name); });
    }
    const auto* cpu = pod_.cpu_grant(owner);
    const auto* memory = pod_.memory_grant(owner);
    return !cpu || !memory || *asked.cpu > cpu->request || exceeds(asked.memory, memory->request);
  }

  struct Survey {
    std::vector<NodeSet> first_choices;  // Of each policy that has an opinion.
    std::optional<Merged> merged;
  };

  // The best nodes for every resource, among those given.
  Result<Survey> survey(std::string_view owner, const NodeSet& among) const {
    std::deque<Candidacy> candidacies;
    for (const auto& policy : policies_) {
      candidacies.emplace_back(*policy, proposal_, pod_, owner, resize_, now_);
    }
    // The narrowest sets nearly always do, and there are far fewer of them.
    Survey found;
    for (const bool brief : {true, false}) {
      found = {};
      std::vector<Opinion> opinions;
      for (auto& candidacy : candidacies) {
        auto hints = candidacy.hints(brief);
        if (!hints) return failure(hints);
        if (hints->empty()) continue;
        found.first_choices.push_back(hints->front().nodes);
        std::erase_if(*hints, [&](const Hint& hint) { return !among.contains(hint.nodes); });
        opinions.push_back({std::move(*hints), candidacy.costing()});
      }
      if (!opinions.empty()) found.merged = merge(candidacies.front().ask(), opinions);
      if (opinions.empty() || (found.merged && found.merged->votes > 0)) break;
    }
    return found;
  }

  // The nodes that suit every resource, as the pod's topology policy allows.
  Result<NodeSet> align(std::string_view owner) const {
    // Unless a policy limits its width, growth follows the allocator's order, and memory follows
    // it.
    const bool free_to_grow = resize_ && !strict() && !pod_.rules().bound() &&
                              (owner.empty() || pod_.cpu_grant(owner) != nullptr);
    if (free_to_grow || !grows(owner)) return {};
    const auto found = survey(owner, proposal_.topology().node_ids());
    if (!found) return failure(found);
    const auto& [first_choices, merged] = *found;
    if (first_choices.empty()) return {};

    const auto policy = pod_.rules().topology_policy;
    if (!merged) {
      if (!strict() && !pod_.rules().bound()) return {};
      return refuse(Cause::alignment,
                    "its CPUs would fit nodes {} and its memory nodes {}, but no set of nodes "
                    "suits both; request less of either",
                    first_choices.front(), first_choices.back());
    }
    const bool too_wide = policy == TopologyPolicy::single_numa_node && merged->nodes.size() > 1;
    if (!too_wide && (!strict() || merged->votes > 0)) return merged->nodes;
    return refuse(Cause::alignment,
                  "the best place for it is on NUMA nodes {}, which topology policy {} does not "
                  "accept; request less, free some, or use best-effort",
                  merged->nodes, policy);
  }

  Result<> grant(std::string_view owner, const NodeSet& nodes) {
    for (const auto& policy : policies_) {
      auto granted = Candidacy{*policy, proposal_, pod_, owner, resize_, now_}.grant(nodes);
      if (!granted) return failure(granted);
      pod_ = std::move(*granted);
      proposal_.put(pod_);
    }
    return {};
  }

  const Policies& policies_;
  Snapshot& proposal_;
  Pod pod_;
  bool resize_;
  Time now_;
};

}  // namespace

Result<> admit_jointly(const Policies& policies, Snapshot& proposal, const Admit& request,
                       Time now) {
  if (request.containers.empty()) return refuse(Cause::invalid, "it has no containers");
  std::set<std::string_view> names;
  for (const auto& container : request.containers) {
    if (!container.name.empty() && names.insert(container.name).second) continue;
    return refuse(Cause::invalid, "container name {} is empty or used twice",
                  quote(container.name));
  }
  auto pod = pod_for(proposal, request.pod, true, now);
  if (!pod) return failure(pod);
  const bool resize = proposal.pods().find(request.pod.uid) != nullptr;
  return Joint{policies, proposal, std::move(*pod), resize, now}.admit(request);
}

Result<> grant_jointly(const Policies& policies, Snapshot& proposal, const Pod& pod,
                       std::string_view owner, bool resize, Time now) {
  return Joint{policies, proposal, pod, resize, now}.place_alone(owner);
}

bool keep_jointly(const Policies& policies, Snapshot& proposal, const Pod& pod,
                  std::string_view owner, const Running& found, Time now) {
  return Joint{policies, proposal, pod, false, now}.keep(owner, found);
}

}  // namespace qrmd
