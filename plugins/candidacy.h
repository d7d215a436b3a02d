#pragma once

#include <memory>
#include <optional>

#include "plugins/policy.h"

namespace qrmd {

// One owner's ask of one policy, with the view of the ledger that it refers to.
class Candidacy {
 public:
  // `pod` has the request noted in it, and the same grants as it has in `ledger`.
  Candidacy(const Policy& policy, const Snapshot& ledger, const Pod& pod, std::string_view owner,
            bool resize, Time now);
  Candidacy(const Candidacy&) = delete;
  Candidacy& operator=(const Candidacy&) = delete;

  const Ask& ask() const { return ask_; }
  // Made when it is first needed, and then kept.
  Result<const Bid*> bid();
  Result<Hints> hints();
  Result<Pod> grant(const NodeSet& hinted);

 private:
  const Policy& policy_;
  std::optional<Snapshot> without_;
  Ask ask_;
  std::unique_ptr<Bid> bid_;
};

}  // namespace qrmd
