#pragma once

#include <ostream>
#include <stdexcept>

#include "state/machine.h"

// Machines and ids for tests to tell their stories with.

namespace qrmd {

// Nodes {0,1,8,9}, {2,3,10,11}, {4,5,12,13} and {6,7,14,15}. Core i is {i, i+8}.
constexpr auto sixteen_cpus = "pack:2 numa:2(memory=8GiB) l3:1 core:2 pu:2(indexes=2*8:1*2)";
// Four nodes of two L3s of four cores. Core i is {i, i+32}.
constexpr auto sixty_four_cpus = "pack:2 numa:2(memory=32GiB) l3:2 core:4 pu:2(indexes=2*32:1*2)";
// Two 96-core sockets, of four nodes of three L3s each.
constexpr auto large_machine = "pack:2 numa:4(memory=96GiB) l3:3 core:8 pu:2(indexes=2*192:1*2)";

template <class T>
T must(std::expected<T, std::string> result) {
  if (!result) throw std::runtime_error(result.error());
  return std::move(*result);
}

inline CpuSet cpu_list(std::string_view list) { return must(CpuSet::parse(list)); }
inline NodeSet node_list(std::string_view list) { return must(NodeSet::parse(list)); }

inline std::shared_ptr<const Machine> make_machine(const std::string& topology,
                                                   Settings settings = {}) {
  return must(Machine::make(must(Topology::load(topology)), std::move(settings)));
}

template <Printable T>
std::ostream& operator<<(std::ostream& out, const T& value) {
  return out << to_string(value);
}

}  // namespace qrmd
