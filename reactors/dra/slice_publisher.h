#pragma once

#include <deque>
#include <map>
#include <optional>

#include "metrics/readiness.h"
#include "reactors/dra/devices.h"
#include "reactors/kubernetes/node_watch.h"
#include "state/dispatcher.h"

namespace qrmd::dra {

// Deletes all of our slices of the node.
Call slice_removal(const std::string& node);

// Keeps the node's ResourceSlices as the ledger says, whoever deletes or edits them. Until a
// domain is set aside it watches nothing. For the loop's thread.
class SlicePublisher : private Watch::Reader {
 public:
  SlicePublisher(Client& client, const Dispatcher& dispatcher, const NodeWatch& node,
                 std::string node_name, Readiness& readiness);

  void review_soon() { alarm_.set(backoff_.ready()); }

 private:
  struct Slice {
    std::int64_t generation = 0;
    std::size_t content = 0;  // A hash of the rest of its spec.
    bool operator==(const Slice&) const = default;
  };
  using Slices = std::map<std::string, Slice>;

  void list_begins() override { listing_.clear(); }
  void listed(const Json& object) override;
  void list_ends(Instant began) override;
  void changed(const Json& object) override;
  void deleted(const Json& object) override;
  void troubled(const std::string& problem) override;

  static Slice gist_of(const Json& object);
  Json slice(const std::string& suffix, Json devices, std::size_t count) const;
  void review();
  void probe(const Snapshot& snapshot);
  void plan_writes(const Topology& topology, const std::vector<Stock>& stocks);
  void write_next();
  void end_round(const Reply& reply);

  Client& client_;
  const Dispatcher& dispatcher_;
  const NodeWatch& node_;
  std::string node_name_;
  Readiness& readiness_;

  Slices listing_;
  std::optional<Slices> seen_;  // Absent until the first list.
  std::optional<bool> shareable_;
  bool probe_wanted_ = true;
  bool removal_wanted_ = true;
  std::optional<std::vector<Stock>> settled_;  // What `seen_` is known to show.
  std::int64_t generation_ = 0;                // The highest seen or written.

  std::deque<Call> writes_;
  bool busy_ = false;
  Backoff backoff_;
  FailureLog failures_;
  Loop::Alarm alarm_;
  std::optional<Watch> watch_;
};

}  // namespace qrmd::dra
