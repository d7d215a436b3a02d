#include "plugins/joint.h"

#include <set>

#include "plugins/alignment.h"
#include "plugins/owner.h"
#include "plugins/roster.h"
#include "state/rules.h"

namespace qrmd {
namespace {

// One pod on its way into a proposal, an owner at a time.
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
    if (resize_ || bound) {
      std::erase_if(containers, [](const auto& it) { return it.role == Role::init; });
    }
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
      (*noted)->requests = stated_in_full(container.requests);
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
    const auto nodes = pod_.nodes().empty() ? nodes_for_total(owner) : pod_.nodes();
    if (!nodes) return failure(nodes);
    if (auto placed = place(owner, *nodes); !placed) return placed;
    const bool one_node = pod_.rules().topology_policy == TopologyPolicy::single_numa_node;
    return one_node ? check_within(*nodes) : Result<>{};
  }

  // The first resource must stay. The others may follow it, if they cannot.
  bool keep(std::string_view owner, const Running& found) {
    for (const auto& policy : policies_) {
      Candidacy candidacy{*policy, proposal_, pod_, owner, false, now_};
      auto kept = policy->keep(candidacy.ask(), found);
      if (!kept && policy == policies_.front()) return false;
      if (!accept(kept ? Result<Pod>{std::move(*kept)} : candidacy.grant({}))) return false;
    }
    return true;
  }

 private:
  // The nodes that would suit the whole pod's request.
  Result<NodeSet> nodes_for_total(std::string_view owner) const {
    Pod whole = pod_;
    Requests& requests = (*container_for(whole, {std::string{owner}}))->requests;
    requests = larger_of(requests, pod_.intent.total);
    requests.cpu->value -= requests.cpu->value % whole_cpus(1).value;
    return Joint{policies_, proposal_, std::move(whole), false, now_}.pod_nodes(owner);
  }

  Result<> check_within(const NodeSet& nodes) const {
    const TopologyPolicy policy = pod_.rules().topology_policy;
    if (!insists(policy) || nodes.empty() || nodes.contains(pod_.nodes())) return {};
    return refuse(Cause::alignment,
                  "its containers do not all fit NUMA nodes {}, as topology policy {} demands",
                  nodes, policy);
  }

  // What one container gives up, another may need.
  Result<> shrink(const std::vector<Container>& containers) {
    for (const auto& container : containers) {
      const auto known = std::ranges::find(pod_.containers, container.name, &Container::name);
      if (known == pod_.containers.end()) continue;
      const Requests smaller = smaller_of(known->requests, container.requests);
      if (smaller == known->requests) continue;
      known->requests = smaller;
      if (auto shrunk = grant(policies_, container.name, {}); !shrunk) return shrunk;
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
    const auto nodes = pod_nodes("");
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

  // Within the nodes given, or else on those that the hints agree on.
  Result<> place(std::string_view owner, const std::optional<NodeSet>& given) {
    const bool has_choice = given ? !given->empty() && grows(owner) : needs_aligning(owner);
    if (!has_choice) return grant(policies_, owner, given.value_or(NodeSet{}));
    auto candidacies = candidacies_of(owner);
    const auto nodes = given ? align_within(candidacies, *given) : align(candidacies);
    if (!nodes) return failure(nodes);
    // Nothing has changed since the first policy made its bid.
    if (auto done = accept(candidacies.front().grant(*nodes)); !done) return done;
    return grant(std::span{policies_}.subspan(1), owner, *nodes);
  }

  bool grows(std::string_view owner) const {
    if (owner.empty() && pod_.rules().ownership == Ownership::container) {
      return std::ranges::any_of(pod_.containers, [&](const auto& it) { return grows(it.name); });
    }
    const Requests asked = requests_of(pod_, owner);
    return std::ranges::any_of(policies_, [&](const auto& policy) {
      return outgrows(pod_, owner, policy->resource(), asked);
    });
  }

  // Unless its topology policy or binding limits its width, growth follows the allocator's order,
  // and memory follows the CPUs.
  bool needs_aligning(std::string_view owner) const {
    const bool free_to_grow = resize_ && !insists(pod_.rules().topology_policy) &&
                              !pod_.rules().bound() &&
                              (owner.empty() || pod_.cpu_grant(owner) != nullptr);
    return !free_to_grow && grows(owner);
  }

  Candidacies candidacies_of(std::string_view owner) const {
    Candidacies candidacies;
    for (const auto& policy : policies_) {
      candidacies.emplace_back(*policy, proposal_, pod_, owner, resize_, now_);
    }
    return candidacies;
  }

  // The nodes for a whole pod, within which its containers are then placed.
  Result<NodeSet> pod_nodes(std::string_view owner) const {
    if (!needs_aligning(owner)) return {};
    auto candidacies = candidacies_of(owner);
    return align(candidacies);
  }

  // Each policy sees what those before it have granted.
  Result<> grant(std::span<const Policies::value_type> policies, std::string_view owner,
                 const NodeSet& nodes) {
    for (const auto& policy : policies) {
      auto done = accept(Candidacy{*policy, proposal_, pod_, owner, resize_, now_}.grant(nodes));
      if (!done) return done;
    }
    return {};
  }

  Result<> accept(Result<Pod> granted) {
    if (!granted) return failure(granted);
    pod_ = std::move(*granted);
    proposal_.put(pod_);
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
  if (auto allowed = check_resize(proposal, request.pod); !allowed) return allowed;
  auto pod = pod_for(proposal, request.pod, now);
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
