#include "state/topology.h"

#include <algorithm>
#include <bitset>
#include <tuple>

namespace qrmd {
namespace {

// The kernel's own figures for a machine whose firmware gives none, and one between them.
constexpr int same_node = 10;
constexpr int same_socket = 12;
constexpr int other_socket = 20;

bool has_memory(const NumaNode& node) {
  return std::ranges::any_of(node.memory, [](const auto& pages) { return pages.second.value > 0; });
}

// Orders the groups by lowest CPU, and gives CPUs in none of them a group from `rest_of`.
template <class Rest>
void cover(std::vector<CpuSet>& groups, CpuSet loose, Rest rest_of) {
  for (const auto& group : groups) loose -= group;
  while (!loose.empty()) {
    groups.push_back(rest_of(loose.front()) & loose);
    loose -= groups.back();
  }
  std::ranges::sort(groups, {}, &CpuSet::front);
}

}  // namespace

Topology::Topology(Parts parts)
    : nodes_(std::move(parts.nodes)),
      sockets_(std::move(parts.sockets)),
      l3s_(std::move(parts.l3s)) {
  for (std::size_t position = 0; position < nodes_.size(); ++position) {
    const auto& node = nodes_[position];
    positions_.at(static_cast<std::size_t>(node.id)) = static_cast<std::uint16_t>(position);
    node_ids_.insert(node.id);
    if (!node.cpus.empty()) cpu_nodes_.insert(node.id);
    cpus_ |= node.cpus;
  }
  index_cpus(std::move(parts.cores));
  index_nodes();
}

void Topology::index_cpus(std::vector<CpuSet> cores) {
  for (const CpuId cpu : cpus_) places_.resize(static_cast<std::size_t>(cpu) + 1);
  const auto at = [&](CpuId cpu) -> Place& { return places_[static_cast<std::size_t>(cpu)]; };
  for (const auto& node : nodes_) {
    for (const CpuId cpu : node.cpus) at(cpu).node = node.id;
  }

  std::ranges::sort(l3s_, {}, &CpuSet::front);
  caches_ = l3s_;
  cover(caches_, cpus_, [&](CpuId cpu) { return node(node_of(cpu)).cpus; });
  cover(sockets_, cpus_, [&](CpuId /*cpu*/) { return cpus_; });
  cover(cores, cpus_, [](CpuId cpu) { return CpuSet{cpu}; });
  for (std::size_t index = 0; index < caches_.size(); ++index) {
    for (const CpuId cpu : caches_[index]) at(cpu).cache = static_cast<std::uint16_t>(index);
  }
  for (const auto& core : cores) {
    auto& threads = cores_.emplace_back();
    for (const CpuId cpu : core) {
      threads.push_back(cpu);
      at(cpu).core = static_cast<std::uint16_t>(cores_.size() - 1);
    }
  }
}

void Topology::index_nodes() {
  // A node with no CPUs counts as a socket of its own.
  for (const auto& node : nodes_) {
    const auto socket =
        std::ranges::find_if(sockets_, [&](const CpuSet& cpus) { return cpus.meets(node.cpus); });
    const auto index = static_cast<std::size_t>(socket - sockets_.begin());
    node_sockets_.push_back(socket == sockets_.end() ? index + position(node.id) : index);
    const auto mates = std::ranges::count(node_sockets_, node_sockets_.back());
    nodes_per_socket_ = std::max(nodes_per_socket_, static_cast<std::size_t>(mates));
  }
  for (auto& from : nodes_) {
    std::vector<NumaId> others;
    const bool known = !from.distances.empty();
    for (const auto& to : nodes_) {
      others.push_back(to.id);
      const int apart = socket_of(from.id) == socket_of(to.id) ? same_socket : other_socket;
      if (!known) from.distances.push_back(from.id == to.id ? same_node : apart);
    }
    std::ranges::sort(others, {}, [&](NumaId to) {
      return std::tuple{to != from.id, distance(from.id, to), socket_of(to) != socket_of(from.id),
                        to};
    });
    const auto home = std::ranges::find_if(others, [&](NumaId id) { return has_memory(node(id)); });
    homes_.push_back(home == others.end() ? from.id : *home);
    by_distance_.push_back(std::move(others));
  }
  home_nodes_ = homes_of(cpu_nodes_);
}

CpuSet Topology::cpus_of(const NodeSet& nodes) const {
  CpuSet cpus;
  for (const NumaId id : nodes) cpus |= node(id).cpus;
  return cpus;
}

NodeSet Topology::nodes_of(const CpuSet& cpus) const {
  NodeSet nodes;
  for (const auto& node : nodes_) {
    if (node.cpus.meets(cpus)) nodes.insert(node.id);
  }
  return nodes;
}

NodeSet Topology::homes_of(const NodeSet& nodes) const {
  if (home_nodes_.contains(nodes)) return nodes;
  NodeSet homes;
  for (const NumaId id : nodes) homes.insert(homes_[position(id)]);
  return homes;
}

CpuSet Topology::cores_of(const CpuSet& cpus) const {
  CpuSet cores;
  for (const CpuId cpu : cpus) {
    for (const CpuId sibling : siblings(cpu)) cores.insert(sibling);
  }
  return cores;
}

CpuSet Topology::caches_of(const CpuSet& cpus) const {
  CpuSet caches;
  for (const CpuId cpu : cpus) {
    if (!caches.contains(cpu)) caches |= cache(cpu);
  }
  return caches;
}

CpuSet Topology::whole_cores(const CpuSet& cpus) const {
  CpuSet whole;
  const auto present = [&](CpuId cpu) { return cpus.contains(cpu); };
  for (const CpuId cpu : cpus) {
    if (std::ranges::all_of(siblings(cpu), present)) whole.insert(cpu);
  }
  return whole;
}

std::size_t Topology::sockets_spanned(const NodeSet& nodes) const {
  std::bitset<CpuSet::limit + NodeSet::limit> seen;
  std::size_t count = 0;
  for (const NumaId id : nodes) {
    if (!seen[socket_of(id)]) ++count;
    seen[socket_of(id)] = true;
  }
  return count;
}

int Topology::span(const NodeSet& nodes) const {
  int sum = 0;
  for (const NumaId from : nodes) {
    for (const NumaId to : nodes) sum += distance(from, to);
  }
  return sum;
}

}  // namespace qrmd
