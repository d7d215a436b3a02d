#include "plugins/memory/room.h"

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

bool grows(const Ask& ask) {
  const MemoryGrant* held = ask.pod.memory_grant(ask.owner);
  return held == nullptr || exceeds(ask.requests.memory, held->request);
}

Bytes free_on(const Snapshot& snapshot, const NodeSet& nodes, Bytes page_size) {
  Bytes free;
  for (const NumaId id : nodes) free += free_memory(snapshot, id, page_size);
  return free;
}

std::string describe_pages(Bytes page_size) {
  return page_size == ordinary_pages ? "memory" : fmt::format("{} huge pages", page_size);
}

}  // namespace

MemoryRoom::MemoryRoom(const Ask& ask) : ask_(ask), topology_(ask.topology()) {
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
  if (!grows(ask)) supply_.ideal_width = std::max(supply_.ideal_width, supply_.held.size());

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
  // A runtime's shared containers cannot be refused, so a node stays open before there are any.
  if (const auto& floating = ask.others.tally().shared_memory;
      floating.owners > 0 || ask.others.tenure->since) {
    if (rules.bound()) open_ = open_memory_nodes(ask.others) - topology_.homes_of(supply_.held);
    crowds_floating_ = !rules.bound() && grows(ask) &&
                       ordinary(request) + floating.requested >
                           free_on(ask.others, topology_.home_nodes(), ordinary_pages);
  }
  supply_.fits = [this](const NodeSet& nodes) { return fits(nodes); };
  supply_.shortage = [this] { return shortage(); };
}

MemoryRoom::Stock MemoryRoom::take_stock(Bytes page_size, Bytes need) const {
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

bool MemoryRoom::holds(const NodeSet& nodes) const {
  const NodeSet homes = topology_.homes_of(nodes);
  return std::ranges::all_of(stocks_, [&](const Stock& stock) {
    std::int64_t free = 0;
    for (const NumaId id : homes) free += stock.free[topology_.position(id)];
    return free >= stock.need.value;
  });
}

bool MemoryRoom::fits(const NodeSet& nodes) const {
  const bool takes_last_open = !open_.empty() && topology_.homes_of(nodes).contains(open_);
  return !crowds_floating_ && !takes_last_open && holds(nodes);
}

ByNode<Pages> MemoryRoom::charges(const NodeSet& nodes) const {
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

Refusal MemoryRoom::shortage() const {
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

Result<> check_floating_memory(const Ask& ask) {
  if (!grows(ask)) return {};
  const NodeSet open = open_memory_nodes(ask.others);
  for (const auto& [page_size, need] : ask.requests.memory) {
    const Bytes free = free_on(ask.others, open, page_size);
    const Bytes others =
        page_size == ordinary_pages ? ask.others.tally().shared_memory.requested : Bytes{};
    if (!open.empty() && (need.value == 0 || others + need <= free)) continue;
    return refuse(Cause::memory,
                  "it asks for {} of {}, but nodes without bound pods have {} free, of which other "
                  "shared pods request {}; request less, or remove a bound pod",
                  need, describe_pages(page_size), free, others);
  }
  return {};
}

}  // namespace qrmd
