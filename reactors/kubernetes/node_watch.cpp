#include "reactors/kubernetes/node_watch.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace qrmd {
namespace {

WatchedNode read_node(const Json& object) {
  return {.name = object.at("metadata").at("name"),
          .uid = object.at("metadata").at("uid"),
          .capacity = object.value("/status/capacity"_json_pointer, StringMap{}),
          .allocatable = object.value("/status/allocatable"_json_pointer, StringMap{})};
}

}  // namespace

Json owner_reference(const WatchedNode& node) {
  return {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid}};
}

NodeWatch::NodeWatch(Client& client, const std::string& name, std::function<void()> on_change)
    : name_(name),
      on_change_(std::move(on_change)),
      watch_(client, "nodes", "metadata.name=" + name, *this) {}

void NodeWatch::listed(const Json& object) { listed_ = read_node(object); }

void NodeWatch::list_ends(Instant /*began*/) {
  if (!listed_) {
    spdlog::warn("kubernetes: no node is named {}; is --node-name right?", quote(name_));
  }
  show(std::exchange(listed_, std::nullopt));
}

void NodeWatch::changed(const Json& object) { show(read_node(object)); }

void NodeWatch::show(std::optional<WatchedNode> node) {
  node_ = std::move(node);
  on_change_();
}

}  // namespace qrmd
