#include "host/advisor/replies.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "host/advisor/cpu_advisor.pb.h"
#include "host/advisor/protocol.h"
#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

using Entry = cpuadvisor::Advice::Entry;

std::optional<NumaId> node_numbered(const Topology& topology, std::int64_t number) {
  const auto id = static_cast<NumaId>(number);
  if (format_as(id) != number || !topology.node_ids().contains(id)) return std::nullopt;
  return id;
}

// Gathers the users of each block from the entries that list it.
class LayoutReader {
 public:
  explicit LayoutReader(const Snapshot& snapshot) : snapshot_(snapshot) {}

  Result<> pool(const std::string& name, const Entry& entry) {
    if (++pools_ > most_advised_pools || name.size() > longest_pool_name) {
      return refuse(Cause::limit, "advice may have {} pools, with names of up to {} bytes",
                    most_advised_pools, longest_pool_name);
    }
    if (name.empty() || (!entry.pool().empty() && entry.pool() != name)) {
      return refuse(Cause::invalid, "pool {} must have a name, and be its own owner, not {}",
                    quote(name), quote(entry.pool()));
    }
    return join(name, entry, &Block::pools, name);
  }

  Result<> container(const ContainerId& id, const Entry& entry) {
    if (!entry.nodes().empty()) {
      return join(id.pod.text + "/" + id.name, entry, &Block::containers, id);
    }
    if (!entry.pool().empty() && entry.pool() != dedicated_pool && !outside_pools(id)) {
      layout_.members[id] = entry.pool();
    }
    return {};
  }

  // Neither ids nor the order on the wire mean anything, so equal advice is made to read equally.
  Layout finish(bool shared_overlaps_reclaimed) {
    for (auto& [id, block] : blocks_) {
      std::ranges::sort(block.pools);
      std::ranges::sort(block.containers);
      layout_.blocks.push_back(std::move(block));
    }
    std::ranges::sort(layout_.blocks, {}, [](const Block& block) {
      return std::tie(block.node, block.containers, block.pools, block.cpus);
    });
    layout_.shared_overlaps_reclaimed = shared_overlaps_reclaimed;
    return std::move(layout_);
  }

 private:
  // An advisor echoes the pool of every container that it was told of.
  bool outside_pools(const ContainerId& id) const {
    const Pod* pod = snapshot_.pods().find(id.pod);
    if (pod == nullptr) return false;
    const CpuGrant* grant = pod->cpu_grant(id.name);
    return grant == nullptr || grant->qos == QosClass::system;
  }

  template <class User>
  Result<> join(std::string_view label, const Entry& entry, std::vector<User> Block::* users,
                const User& user) {
    for (const auto& [number, listed] : entry.nodes()) {
      const auto node = node_numbered(snapshot_.topology(), number);
      if (!node && number != any_node) {
        return refuse(Cause::invalid, "{} has a block on node {}, but the nodes are {}",
                      quote(label), number, snapshot_.topology().node_ids());
      }
      for (const auto& wire : listed.blocks()) {
        const auto block = block_for(label, node, wire);
        if (!block) return failure(block);
        auto& known = (*block)->*users;
        if (known.empty() || known.back() != user) known.push_back(user);
      }
    }
    return {};
  }

  Result<Block*> block_for(std::string_view label, std::optional<NumaId> node,
                           const cpuadvisor::Block& wire) {
    if (wire.id().empty()) return refuse(Cause::invalid, "{} has a block with no id", quote(label));
    if (const auto most = snapshot_.topology().cpus().size(); wire.cpus() > most) {
      return refuse(Cause::invalid, "{} has a block of {} CPUs, but the machine has {}",
                    quote(label), wire.cpus(), most);
    }
    Block& block = blocks_.try_emplace(wire.id(), Block{node, wire.cpus()}).first->second;
    if (block.node != node || block.cpus != wire.cpus()) {
      return refuse(Cause::invalid, "block {} is listed with two different nodes or sizes",
                    quote(wire.id()));
    }
    if (blocks_.size() > most_blocks) {
      return refuse(Cause::limit, "advice may have {} blocks", most_blocks);
    }
    return &block;
  }

  const Snapshot& snapshot_;
  std::unordered_map<std::string_view, Block> blocks_;
  std::size_t pools_ = 0;
  Layout layout_;
};

Result<Layout> read_layout(const cpuadvisor::Advice& reply, const Snapshot& snapshot) {
  LayoutReader reader{snapshot};
  for (const auto& [owner, entries] : reply.owners()) {
    for (const auto& [name, entry] : entries.entries()) {
      const auto read =
          name.empty() ? reader.pool(owner, entry) : reader.container({{owner}, name}, entry);
      if (!read) return failure(read);
    }
  }
  return reader.finish(reply.shared_overlaps_reclaimed());
}

template <class Unit>
using ParseAmount = std::expected<Unit, std::string> (*)(std::string_view);

// Reads such as {"0":3.5,"1":2}. An advisor with no figures yet sends {} or null.
template <class Unit>
Result<std::optional<ByNode<Unit>>> read_figures(std::string_view knob, const std::string& text,
                                                 ParseAmount<Unit> parse,
                                                 const Topology& topology) {
  if (text.size() > longest_knob_value) {
    return refuse(Cause::limit, "{} is longer than {} bytes", knob, longest_knob_value);
  }
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object() && !json.is_null()) {
    return refuse(Cause::invalid, "{} must be a JSON object of numbers by node, not {}", knob,
                  quote(text));
  }
  if (json.empty()) return std::nullopt;
  ByNode<Unit> figures;
  for (const auto& [key, value] : json.items()) {
    const auto node = node_numbered(topology, to_number(key).value_or(any_node));
    if (!node) {
      return refuse(Cause::invalid, "{} names node {}, but the nodes are {}", knob, quote(key),
                    topology.node_ids());
    }
    if (!value.is_number() && !value.is_string()) {
      return refuse(Cause::invalid, "{} of node {} is not a number", knob, *node);
    }
    const auto amount = parse(value.is_string() ? value.template get<std::string>() : value.dump());
    if (!amount) return refuse(Cause::invalid, "{} of node {}: {}", knob, *node, amount.error());
    figures[*node] = *amount;
  }
  return figures;
}

// Of the knobs for cgroups and the machine, headroom is for the ledger.
template <class Unit>
Result<std::optional<ByNode<Unit>>> read_headroom(
    const google::protobuf::RepeatedPtrField<advisorsvc::Knobs>& groups, Resource resource,
    ParseAmount<Unit> parse, const Topology& topology, ReadKnobs& others) {
  const std::string_view knob =
      resource == Resource::cpu ? cpu_headroom_knob : memory_headroom_knob;
  Result<std::optional<ByNode<Unit>>> headroom;
  for (const auto& group : groups) {
    for (const auto& [name, value] : group.values().by_name()) {
      if (name != knob) {
        others.add(name, value, group.cgroup_path(), resource, topology);
        continue;
      }
      headroom = read_figures(knob, value, parse, topology);
      if (!headroom) return headroom;
    }
  }
  return headroom;
}

Result<> read_container_knobs(const ContainerId& id, const advisorsvc::Knobs& knobs,
                              const Topology& topology, MemoryAdvice& advice, ReadKnobs& others) {
  decltype(KnobSetting::target) target = id;
  if (!knobs.cgroup_path().empty()) target = knobs.cgroup_path();
  for (const auto& [name, value] : knobs.values().by_name()) {
    if (name != memory_limit_knob || !knobs.cgroup_path().empty()) {
      others.add(name, value, target, Resource::memory, topology);
      continue;
    }
    const Bytes limit{to_number(value).value_or(0)};
    if (limit <= Bytes{}) {
      return refuse(Cause::invalid, "{} of {} must be a positive number of bytes, not {}", name,
                    quote(id.pod.text + "/" + id.name), quote(value));
    }
    advice.limits[id] = limit;
  }
  return {};
}

}  // namespace

Result<AdvisorReply> read_reply(const cpuadvisor::Advice& reply, const Snapshot& snapshot) {
  ReadKnobs others;
  auto headroom =
      read_headroom(reply.knobs(), Resource::cpu, parse_cpu, snapshot.topology(), others);
  if (!headroom) return failure(headroom);
  CpuAdvice advice{.headroom = std::move(*headroom)};
  if (!reply.owners().empty()) {
    auto layout = read_layout(reply, snapshot);
    if (!layout) return failure(layout);
    advice.layout = std::move(*layout);
  }
  return AdvisorReply{std::move(advice), std::move(others)};
}

Result<AdvisorReply> read_reply(const advisorsvc::Advice& reply, const Snapshot& snapshot) {
  ReadKnobs others;
  auto headroom =
      read_headroom(reply.knobs(), Resource::memory, parse_bytes, snapshot.topology(), others);
  if (!headroom) return failure(headroom);
  MemoryAdvice advice{.headroom = std::move(*headroom)};
  for (const auto& [uid, pod] : reply.pods()) {
    for (const auto& [name, knobs] : pod.containers()) {
      const auto read =
          read_container_knobs({{uid}, name}, knobs, snapshot.topology(), advice, others);
      if (!read) return failure(read);
    }
  }
  return AdvisorReply{std::move(advice), std::move(others)};
}

}  // namespace qrmd
