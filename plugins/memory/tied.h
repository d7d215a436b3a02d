#pragma once

#include <optional>
#include <vector>

#include "plugins/binding.h"

namespace qrmd {

// A request for memory and huge pages from particular nodes, and what each can give of them.
class TiedMemory : public Bid {
 public:
  explicit TiedMemory(const Ask& ask);

  Result<Hints> hints(Breadth breadth) const override { return hints_from(ask_, supply_, breadth); }
  std::optional<Cost> cost(const NodeSet& nodes) const override;
  Result<Pod> grant(const NodeSet& hinted) const override;

  // Whether these nodes could hold it all, even if it is on others now.
  bool holds(const NodeSet& nodes) const;
  // The request, dealt evenly over nodes that hold it.
  ByNode<Pages> charges(const NodeSet& nodes) const;

 private:
  // One page size: what is asked, and what each node can give, by position.
  struct Stock {
    Bytes page_size;
    Bytes need;
    std::vector<std::int64_t> free;
  };

  Stock take_stock(Bytes page_size, Bytes need) const;
  bool fits(const NodeSet& nodes) const;
  Result<NodeSet> choose(const NodeSet& hinted) const;
  Refusal shortage() const;

  const Ask& ask_;
  const Topology& topology_;
  std::vector<Stock> stocks_;
  NodeSet open_;  // The nodes that floating pods count on, if there are any such pods.
  bool crowds_floating_ = false;
  Supply supply_;
};

// What no grant has taken from these nodes.
Bytes free_on(const Snapshot& snapshot, const NodeSet& nodes, Bytes page_size);
// "memory" or "2Mi huge pages", for a refusal.
std::string describe_pages(Bytes page_size);

}  // namespace qrmd
