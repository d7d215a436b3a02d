#include <hwloc.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "state/topology.h"

namespace qrmd {
namespace {

std::vector<hwloc_obj_t> objects(hwloc_topology_t machine, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = hwloc_get_next_obj_by_type(machine, type, nullptr); object != nullptr;
       object = hwloc_get_next_obj_by_type(machine, type, object)) {
    found.push_back(object);
  }
  return found;
}

CpuSet cpus_in(hwloc_obj_t object) {
  CpuSet cpus;
  for (int cpu = hwloc_bitmap_first(object->cpuset); cpu >= 0;
       cpu = hwloc_bitmap_next(object->cpuset, cpu)) {
    cpus.insert(static_cast<CpuId>(cpu));
  }
  return cpus;
}

std::vector<CpuSet> groups(hwloc_topology_t machine, hwloc_obj_type_t type) {
  std::vector<CpuSet> found;
  for (auto* object : objects(machine, type)) {
    if (const auto cpus = cpus_in(object); !cpus.empty()) found.push_back(cpus);
  }
  return found;
}

// hwloc lists the base page size first, and counts huge pages in the node's total.
Pages memory_in(hwloc_obj_t node) {
  const auto& memory = node->attr->numanode;
  Pages pages{{ordinary_pages, Bytes{static_cast<std::int64_t>(memory.local_memory)}}};
  for (unsigned type = 1; type < memory.page_types_len; ++type) {
    const Bytes size{static_cast<std::int64_t>(memory.page_types[type].size)};
    const Bytes total = size * static_cast<std::int64_t>(memory.page_types[type].count);
    if (total.value == 0) continue;
    pages[size] = total;
    pages[ordinary_pages] = std::max(Bytes{}, pages[ordinary_pages] - total);
  }
  return pages;
}

void read_distances(hwloc_topology_t machine, const std::vector<hwloc_obj_t>& found,
                    std::vector<NumaNode>& nodes) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  hwloc_distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &count, &matrix,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  if (matrix == nullptr) return;
  for (std::size_t from = 0; matrix->nbobjs == found.size() && from < found.size(); ++from) {
    for (auto* to : found) {
      hwloc_uint64_t there = 0;
      hwloc_uint64_t back = 0;
      hwloc_distances_obj_pair_values(matrix, found[from], to, &there, &back);
      nodes[from].distances.push_back(static_cast<int>(std::min<hwloc_uint64_t>(there, 10'000)));
    }
  }
  hwloc_distances_release(machine, matrix);
}

std::vector<NumaNode> read_nodes(hwloc_topology_t machine) {
  // hwloc lends a node without CPUs those of its nearest neighbours. A CPU's own node is the one
  // with the fewest, and of those the first.
  auto found = objects(machine, HWLOC_OBJ_NUMANODE);
  std::ranges::sort(found, {}, [](hwloc_obj_t node) {
    return std::pair{hwloc_bitmap_weight(node->cpuset), node->os_index};
  });
  std::vector<NumaNode> nodes;
  CpuSet taken;
  for (auto* node : found) {
    nodes.push_back({.id = static_cast<NumaId>(node->os_index),
                     .cpus = cpus_in(node) - taken,
                     .memory = memory_in(node)});
    taken |= nodes.back().cpus;
  }
  // CPUs that the firmware puts on no node must still be somewhere.
  nodes.front().cpus |= cpus_in(hwloc_get_root_obj(machine)) - taken;

  std::ranges::sort(found, {}, &hwloc_obj::os_index);
  std::ranges::sort(nodes, {}, &NumaNode::id);
  read_distances(machine, found, nodes);
  return nodes;
}

// hwloc would build a synthetic machine of any size, however long that takes.
bool too_wide(const std::string& synthetic) {
  double objects = 1;
  int depth = 0;
  bool in_word = false;
  for (const char* at = synthetic.c_str(); *at != '\0'; ++at) {
    const auto letter = static_cast<unsigned char>(*at);
    if (depth == 0 && !in_word && std::isdigit(letter) != 0) objects *= std::strtod(at, nullptr);
    in_word = std::isalnum(letter) != 0;
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
  }
  return objects > CpuSet::limit;
}

// Or a set as large as any id that is listed, as in "pu:2(indexes=0,4000000000)".
bool lists_too_high_an_id(const std::string& synthetic) {
  bool listing = false;
  for (const char* at = synthetic.c_str(); *at != '\0'; ++at) {
    listing = std::string_view{at}.starts_with("indexes=") || (listing && *at != ')' && *at != ' ');
    if (listing && std::strtoull(at, nullptr, 0) >= CpuSet::limit) return true;
  }
  return false;
}

std::unexpected<std::string> ids_too_high() {
  return std::unexpected(fmt::format("the machine has CPU ids above {} or NUMA node ids above {}",
                                     CpuSet::limit - 1, NodeSet::limit - 1));
}

std::expected<void, std::string> choose_source(hwloc_topology_t machine,
                                               const std::string& source) {
  std::error_code ignored;
  if (source.empty()) return {};
  if (std::filesystem::is_regular_file(source, ignored)) {
    if (hwloc_topology_set_xml(machine, source.c_str()) == 0) return {};
    return std::unexpected(fmt::format("{} is not an hwloc XML file", quote(source)));
  }
  if (too_wide(source)) {
    return std::unexpected(fmt::format("{} has more than {} CPUs", quote(source), CpuSet::limit));
  }
  if (lists_too_high_an_id(source)) return ids_too_high();
  if (hwloc_topology_set_synthetic(machine, source.c_str()) == 0) return {};
  return std::unexpected(fmt::format(
      "{} is neither a file nor an hwloc synthetic topology such as \"pack:2 numa:1 core:8 pu:2\"",
      quote(source)));
}

}  // namespace

std::expected<Topology, std::string> Topology::load(const std::string& source) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return std::unexpected("hwloc could not start");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner{
      machine, hwloc_topology_destroy};
  // The whole machine, not only the part that this process may run on.
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (auto chosen = choose_source(machine, source); !chosen) return std::unexpected(chosen.error());
  if (hwloc_topology_load(machine) != 0) {
    return std::unexpected(
        fmt::format("hwloc cannot read {}", source.empty() ? "this machine" : quote(source)));
  }

  const auto too_high = [](hwloc_obj_t node) { return node->os_index >= NodeSet::limit; };
  const int last_cpu = hwloc_bitmap_last(hwloc_get_root_obj(machine)->cpuset);
  if (last_cpu < 0 || std::cmp_greater_equal(last_cpu, CpuSet::limit) ||
      std::ranges::any_of(objects(machine, HWLOC_OBJ_NUMANODE), too_high)) {
    return ids_too_high();
  }
  return Topology{{.nodes = read_nodes(machine),
                   .sockets = groups(machine, HWLOC_OBJ_PACKAGE),
                   .l3s = groups(machine, HWLOC_OBJ_L3CACHE),
                   .cores = groups(machine, HWLOC_OBJ_CORE)}};
}

}  // namespace qrmd
