#include "host/advisor/knobs.h"

#include <nlohmann/json.hpp>

#include "state/parsing.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;
using Value = decltype(KnobSetting::value);

// The readers of JSON throw at what is malformed.

// Go writes a field that was not set as 0, and -1 means no quota.
Parsed<Value> read_bandwidth(const Json& json) {
  const auto quota = json.at("cpu_quota").get<double>();
  const auto period = json.value("cpu_period", 0.0);
  if (quota == -1) return Value{};
  if (quota <= 0 || period < 0) {
    return std::unexpected("cpu_quota must be above 0 or be -1, and cpu_period not negative");
  }
  const auto cpu = to_cpu(quota / (period == 0 ? 100'000 : period));
  return cpu ? Parsed<Value>{*cpu} : failure(cpu);
}

NumaId read_node(const Json& json, const Topology& topology) {
  const auto id = static_cast<NumaId>(json.get<std::int64_t>());
  if (json == format_as(id) && topology.node_ids().contains(id)) return id;
  throw std::out_of_range(fmt::format("the nodes are {}", topology.node_ids()));
}

Parsed<Value> read_balance(const Json& json, const Topology& topology) {
  const auto enough =
      to_bytes(json.at("totalRSS").get<double>() * json.at("threshold").get<double>());
  if (!enough) return failure(enough);
  Balance balance{.source = read_node(json.at("sourceNuma"), topology), .enough = *enough};
  for (const Json& node : json.at("destNumaList")) {
    balance.destinations.push_back(read_node(node, topology));
  }
  for (const Json& container : json.at("migrateContainers")) {
    NodeSet& nodes = balance.containers[{{container.at("podUID")}, container.at("containerName")}];
    for (const Json& node : container.at("destNumaList")) nodes.insert(read_node(node, topology));
  }
  return balance;
}

// For a limit, -1 and "max" mean none.
Parsed<Value> read_amount(Knob knob, std::string_view text) {
  const bool limit = knob != Knob::memory_offloading;
  if (limit && (trim(text) == "-1" || same_word(trim(text), "max"))) return Value{};
  const auto bytes = parse_integer(text, limit ? 1 : 0, INT64_MAX);
  return bytes ? Parsed<Value>{Bytes{*bytes}} : failure(bytes);
}

Parsed<Value> read_value(Knob knob, const std::string& text, const Topology& topology) try {
  if (text.size() > longest_knob_value) {
    return std::unexpected(fmt::format("it is longer than {} bytes", longest_knob_value));
  }
  switch (knob) {
    case Knob::cgroup_config:
      return read_bandwidth(Json::parse(text));
    case Knob::balance_numa_memory:
      return read_balance(Json::parse(text), topology);
    case Knob::memory_limit_in_bytes:
    case Knob::memory_high:
    case Knob::memory_offloading:
      return read_amount(knob, text);
    default:
      const auto on = parse_bool(text);
      return on ? Parsed<Value>{*on} : failure(on);
  }
} catch (const std::exception& error) {
  return std::unexpected(fmt::format("{} cannot be read: {}", quote(text), quote(error.what())));
}

}  // namespace

void ReadKnobs::add(std::string_view name, const std::string& value,
                    decltype(KnobSetting::target) target, Resource resource,
                    const Topology& topology) {
  const auto reject = [&](Obstacle obstacle, std::string why) {
    rejected.push_back({std::string{name}, obstacle, std::move(why)});
  };
  const auto knob = from_name<Knob>(name);
  if (!knob || (knob == Knob::cgroup_config) != (resource == Resource::cpu)) {
    reject(Obstacle::unknown, fmt::format("a {} advisor has no such knob", resource));
  } else if (knob == Knob::cpuset_mems || knob == Knob::reclaimed_memory_size) {
    reject(Obstacle::inert, "the protocol gives it no effect");
  } else if (auto read = read_value(*knob, value, topology); !read) {
    reject(Obstacle::invalid, read.error());
  } else if (const bool* on = get_if<bool>(&*read);
             on == nullptr || *on || knob == Knob::swap_max) {
    settings.push_back({*knob, std::move(target), std::move(*read)});
  }
}

}  // namespace qrmd
