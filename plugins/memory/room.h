#pragma once

#include <optional>
#include <vector>

#include "plugins/binding.h"

namespace qrmd {

// What each node can give of the memory and huge pages that a tied owner asks for.
class MemoryRoom {
 public:
  explicit MemoryRoom(const Ask& ask);
  MemoryRoom(const MemoryRoom&) = delete;
  MemoryRoom& operator=(const MemoryRoom&) = delete;

  const Supply& supply() const { return supply_; }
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
  Refusal shortage() const;

  const Ask& ask_;
  const Topology& topology_;
  std::vector<Stock> stocks_;
  NodeSet open_;  // The nodes that floating pods count on, if there are any such pods.
  bool crowds_floating_ = false;
  Supply supply_;
};

// Refuses a floating shared owner whose request does not fit beside the others'.
Result<> check_floating_memory(const Ask& ask);

}  // namespace qrmd
