#pragma once

#include <functional>
#include <optional>

#include "reactors/kubernetes/watch.h"

namespace qrmd {

struct WatchedNode {
  std::string name;
  std::string uid;
  StringMap capacity;
  StringMap allocatable;
};

// Makes an object end with the node.
Json owner_reference(const WatchedNode& node);

// This node's own object, as the API server last showed it. For the loop's thread.
class NodeWatch : private Watch::Reader {
 public:
  // `on_change` may only note the news.
  NodeWatch(Client& client, const std::string& name, std::function<void()> on_change);

  // Absent until the kubelet has registered it.
  const std::optional<WatchedNode>& node() const { return node_; }

 private:
  void list_begins() override { listed_.reset(); }
  void listed(const Json& object) override;
  void list_ends(Instant began) override;
  void changed(const Json& object) override;
  void deleted(const Json& /*object*/) override { show(std::nullopt); }
  void troubled(const std::string& /*problem*/) override {}

  void show(std::optional<WatchedNode> node);

  std::string name_;
  std::function<void()> on_change_;
  std::optional<WatchedNode> listed_;
  std::optional<WatchedNode> node_;
  Watch watch_;
};

}  // namespace qrmd
