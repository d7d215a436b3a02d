#pragma once

#include <functional>
#include <string>

#include "reactors/kubernetes/client.h"
#include "state/dispatcher.h"

namespace qrmd::dra {

// Reads claims from the API server, since a kubelet tells only their names.
class ClaimReader {
 public:
  // A refusal's cause is `stale` if the claim is gone or holds nothing on this node, `invalid` if
  // it cannot be honoured, and `internal` if the server gave no answer.
  using Done = std::function<void(Result<ResourceClaim>)>;

  ClaimReader(Client& client, const Dispatcher& dispatcher, std::string node)
      : client_(client), dispatcher_(dispatcher), node_(std::move(node)) {}

  const std::string& node() const { return node_; }

  // Fills in the pods and shares of a claim that has a UID and names. Thread-safe. `done` is
  // called on the loop's thread, unless the loop stops first.
  void read(ResourceClaim named, Done done) const;

 private:
  Result<ResourceClaim> read_reply(ResourceClaim claim, const Reply& reply) const;

  Client& client_;
  const Dispatcher& dispatcher_;
  std::string node_;
};

}  // namespace qrmd::dra
