#pragma once

#include <expected>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "state/id_set.h"
#include "state/units.h"

namespace qrmd {

// Bytes of memory by page size. Ordinary memory has the key `ordinary_pages`.
using Pages = std::map<Bytes, Bytes>;
constexpr Bytes ordinary_pages{0};

struct NumaNode {
  NumaId id{};
  CpuSet cpus;
  Pages memory;
  std::vector<int> distances;  // To each node, by position. Empty where the firmware gives none.
};

// A machine's online CPUs and memory. A core, L3 or socket is known by its CPUs alone, and the
// levels need not nest: an L3 may span NUMA nodes, and a node may span sockets.
class Topology {
 public:
  struct Parts {
    std::vector<NumaNode> nodes;  // In order of id. Each CPU is in exactly one.
    std::vector<CpuSet> sockets;
    std::vector<CpuSet> l3s;
    std::vector<CpuSet> cores;
  };

  // Reads this machine when `source` is empty, else an hwloc XML file or synthetic string.
  static std::expected<Topology, std::string> load(const std::string& source);
  explicit Topology(Parts parts);

  const CpuSet& cpus() const { return cpus_; }
  std::span<const NumaNode> nodes() const { return nodes_; }
  std::span<const CpuSet> sockets() const { return sockets_; }
  std::span<const CpuSet> l3s() const { return l3s_; }

  const NodeSet& node_ids() const { return node_ids_; }
  const NodeSet& cpu_nodes() const { return cpu_nodes_; }
  // The nodes whose memory a container gets without asking: those nearest to some CPU.
  const NodeSet& home_nodes() const { return home_nodes_; }

  // These take ids that the machine has.
  std::size_t position(NumaId id) const { return positions_[static_cast<std::size_t>(id)]; }
  const NumaNode& node(NumaId id) const { return nodes_[position(id)]; }
  int distance(NumaId from, NumaId to) const { return node(from).distances[position(to)]; }
  std::size_t socket_of(NumaId id) const { return node_sockets_[position(id)]; }
  NumaId node_of(CpuId cpu) const { return place(cpu).node; }
  // The online threads of the CPU's core, itself included, in order.
  std::span<const CpuId> siblings(CpuId cpu) const { return cores_[place(cpu).core]; }
  // The CPU's L3, or the CPUs of its node where it has none.
  const CpuSet& cache(CpuId cpu) const { return caches_[cache_index(cpu)]; }
  std::size_t cache_index(CpuId cpu) const { return place(cpu).cache; }
  std::size_t cache_count() const { return caches_.size(); }

  CpuSet cpus_of(const NodeSet& nodes) const;
  NodeSet nodes_of(const CpuSet& cpus) const;
  // Each node itself, or the nearest with memory where it has none.
  NodeSet homes_of(const NodeSet& nodes) const;
  // The CPUs with all their siblings.
  CpuSet cores_of(const CpuSet& cpus) const;
  // The CPUs with all that share a cache with them.
  CpuSet caches_of(const CpuSet& cpus) const;
  // Those of the CPUs whose siblings are all among them.
  CpuSet whole_cores(const CpuSet& cpus) const;

  std::size_t sockets_spanned(const NodeSet& nodes) const;
  // The sum of the distances between all pairs.
  int span(const NodeSet& nodes) const;
  std::size_t nodes_per_socket() const { return nodes_per_socket_; }
  // All nodes, nearest first, starting with this one.
  std::span<const NumaId> by_distance(NumaId from) const { return by_distance_[position(from)]; }

 private:
  struct Place {
    NumaId node{};
    std::uint16_t cache = 0;
    std::uint16_t core = 0;
  };

  const Place& place(CpuId cpu) const { return places_[static_cast<std::size_t>(cpu)]; }
  void index_cpus(std::vector<CpuSet> cores);
  void index_nodes();

  std::vector<NumaNode> nodes_;
  std::vector<CpuSet> sockets_;
  std::vector<CpuSet> l3s_;
  std::vector<CpuSet> caches_;
  std::vector<std::vector<CpuId>> cores_;
  std::vector<Place> places_;
  std::array<std::uint16_t, NodeSet::limit> positions_{};
  std::vector<std::size_t> node_sockets_;
  std::vector<NumaId> homes_;
  std::vector<std::vector<NumaId>> by_distance_;
  std::size_t nodes_per_socket_ = 1;
  CpuSet cpus_;
  NodeSet node_ids_;
  NodeSet cpu_nodes_;
  NodeSet home_nodes_;
};

}  // namespace qrmd
