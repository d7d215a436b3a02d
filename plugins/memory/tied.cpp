#include "plugins/memory/tied.h"

#include <algorithm>

#include "plugins/level.h"
#include "plugins/owner.h"
#include "state/placement.h"

namespace qrmd {
namespace {

Bytes pages_of(const ByNode<Pages>& charges, NumaId node, Bytes page_size) {
  const auto found = charges.find(node);
  return found == charges.end() ? Bytes{} : amount_of(found->second, page_size);
}

// An init container has ended by the time that a later one starts, so they are charged once.
void take_over_from_init(Pod& pod, std::string_view owner, ByNode<Pages> taken) {
  for (auto& grant : pod.memory) {
    if (grant.owner == owner || !is_init(pod, grant.owner)) continue;
    for (auto& [node, pages] : grant.charges) {
      for (auto& [page_size, charged] : pages) {
        Bytes& wanted = taken[node][page_size];
        const Bytes moved = std::min(wanted, charged);
        charged -= moved;
        wanted -= moved;
      }
    }
  }
}

}  // namespace

TiedMemory::TiedMemory(const Ask& ask) : ask_(ask), topology_(ask.topology()) {
  const auto& rules = ask.rules();
  supply_.held = held_nodes(ask, ask.pod.memory);
  Pages request = ask.requests.memory;
  request.try_emplace(ordinary_pages);
  for (const auto& [page_size, need] : request) {
    stocks_.push_back(take_stock(page_size, need));
    std::vector<std::int64_t> sizes;
    for (const NumaId id : topology_.home_nodes()) {
      sizes.push_back(amount_of(ask.others.machine().allocatable(id), page_size).value);
    }
    supply_.ideal_width = std::max(supply_.ideal_width, fewest_to_reach(sizes, need.value));
  }
  if (!ask.grows()) supply_.ideal_width = std::max(supply_.ideal_width, supply_.held.size());

  supply_.room = [this](NumaId node) {
    return stocks_.front().free[topology_.position(topology_.homes_of({node}).front())];
  };
  for (const NumaId id : topology_.cpu_nodes() | rules.nodes) {
    const auto& home = ask.others.tally(topology_.homes_of({id}).front());
    const bool open = rules.binding == Binding::exclusive
                          ? home.memory_owners == 0 && supply_.room(id) > 0
                          : home.memory_exclusive == 0;
    if (open) supply_.eligible.insert(id);
  }
  if (const auto& floating = ask.others.tally().shared_memory;
      floating.owners > 0 || serves_runtime(ask.others)) {
    if (rules.bound()) open_ = open_memory_nodes(ask.others) - topology_.homes_of(supply_.held);
    crowds_floating_ = !rules.bound() && ask.grows() &&
                       ordinary(request) + floating.requested >
                           free_on(ask.others, topology_.home_nodes(), ordinary_pages);
  }
  supply_.fits = [this](const NodeSet& nodes) { return fits(nodes); };
  supply_.shortage = [this] { return shortage(); };
}

std::optional<Cost> TiedMemory::cost(const NodeSet& nodes) const {
  if (!suits(ask_, supply_, nodes)) return std::nullopt;
  // Memory that is granted first takes the CPUs with it, so it goes where they have most room.
  MilliCpu spare;
  const CpuSet free = free_cpus(ask_.others);
  for (const NumaId id : nodes) {
    spare +=
        whole_cpus(free.overlap(topology_.node(id).cpus)) - ask_.others.tally(id).shared.requested;
  }
  return Cost{-spare.value};
}

Result<Pod> TiedMemory::grant(const NodeSet& hinted) const {
  const auto nodes = choose(hinted);
  if (!nodes) return failure(nodes);
  Pod pod = ask_.granted_on(*nodes);
  const MemoryGrant* held = ask_.pod.memory_grant(ask_.owner);
  if (held != nullptr && held->nodes == *nodes && held->request == ask_.requests.memory) return pod;
  MemoryGrant& own = grant_for(pod.memory, ask_.owner);
  own.charges = charges(*nodes);
  take_over_from_init(pod, ask_.owner, own.charges);
  return pod;
}

// Where the choice is ours, memory goes just where the CPUs are.
Result<NodeSet> TiedMemory::choose(const NodeSet& hinted) const {
  const CpuGrant* cpus = ask_.pod.cpu_grant(ask_.owner);
  if (ask_.rules().bound() || cpus == nullptr) return choose_nodes(*this, ask_, supply_, hinted);
  Supply afresh = supply_;
  afresh.eligible |= std::exchange(afresh.held, {});
  if (suits(ask_, afresh, cpus->nodes)) return cpus->nodes;
  return choose_nodes(*this, ask_, supply_, hinted | cpus->nodes);
}

TiedMemory::Stock TiedMemory::take_stock(Bytes page_size, Bytes need) const {
  const auto& measured = ask_.others.measured->obtainable_memory;
  Stock stock{page_size, need};
  stock.free.reserve(topology_.nodes().size());
  for (const auto& node : topology_.nodes()) {
    Bytes own;
    Bytes reusable;
    for (const auto& grant : ask_.pod.memory) {
      if (ask_.covers(grant.owner)) {
        own += pages_of(grant.charges, node.id, page_size);
      } else if (is_init(ask_.pod, grant.owner)) {
        reusable += pages_of(grant.charges, node.id, page_size);
      }
    }
    Bytes free = free_memory(ask_.others, node.id, page_size) + reusable;
    // What the ledger has not given away may still be in use, and binding to it invites the
    // OOM killer.
    if (page_size == ordinary_pages && measured && measured->contains(node.id)) {
      free = std::min(free, measured->at(node.id) + own);
    }
    stock.free.push_back(free.value);
  }
  return stock;
}

bool TiedMemory::holds(const NodeSet& nodes) const {
  const NodeSet homes = topology_.homes_of(nodes);
  return std::ranges::all_of(stocks_, [&](const Stock& stock) {
    std::int64_t free = 0;
    for (const NumaId id : homes) free += stock.free[topology_.position(id)];
    return free >= stock.need.value;
  });
}

bool TiedMemory::fits(const NodeSet& nodes) const {
  const bool takes_last_open = !open_.empty() && topology_.homes_of(nodes).contains(open_);
  return !crowds_floating_ && !takes_last_open && holds(nodes);
}

ByNode<Pages> TiedMemory::charges(const NodeSet& nodes) const {
  const NodeSet homes = topology_.homes_of(nodes);
  ByNode<Pages> charges;
  for (const auto& [page_size, need, free] : stocks_) {
    std::vector<Bounds> bounds;
    for (const NumaId id : homes) bounds.push_back({0, free[topology_.position(id)]});
    const auto shares = level(need.value, bounds, std::max<std::int64_t>(page_size.value, 1));
    for (auto share = shares.begin(); const NumaId id : homes) {
      if (const Bytes bytes{*share++}; bytes.value > 0) charges[id][page_size] = bytes;
    }
  }
  return charges;
}

Refusal TiedMemory::shortage() const {
  // Huge pages are the scarcer, so they are named if no node alone has enough.
  const auto scarce = std::ranges::find_if(stocks_.rbegin(), stocks_.rend() - 1, [](auto& stock) {
    return std::ranges::max(stock.free) < stock.need.value;
  });
  Supply shown = supply_;
  if (scarce->page_size != ordinary_pages) {
    shown.room = [&](NumaId node) { return scarce->free[topology_.position(node)]; };
  }
  const auto room = describe_room(shown, [](auto bytes) { return to_string(Bytes{bytes}); });
  std::string floating;
  if (!open_.empty()) floating = fmt::format("; floating shared pods need one of nodes {}", open_);
  if (crowds_floating_) {
    floating = fmt::format("; floating shared pods request {}",
                           ask_.others.tally().shared_memory.requested);
  }
  return {Cause::memory,
          fmt::format("it asks for {} of {}{}, but {}{}; request less, or free some", scarce->need,
                      describe_pages(scarce->page_size), describe_shape(ask_), room, floating)};
}

Bytes free_on(const Snapshot& snapshot, const NodeSet& nodes, Bytes page_size) {
  Bytes free;
  for (const NumaId id : nodes) free += free_memory(snapshot, id, page_size);
  return free;
}

std::string describe_pages(Bytes page_size) {
  return page_size == ordinary_pages ? "memory" : fmt::format("{} huge pages", page_size);
}

}  // namespace qrmd
