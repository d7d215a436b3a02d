#pragma once

#include "plugins/policy.h"

namespace qrmd {

class CpuPolicy : public Policy {
 public:
  Resource resource() const override { return Resource::cpu; }
  Result<std::unique_ptr<Bid>> bid(const Ask& ask) const override;
  std::optional<Pod> keep(const Ask& ask, const Running& found) const override;
  Result<> heed(Snapshot& proposal, const Request& advice) const override;
  std::vector<std::string> review(const Snapshot& others, Pod& pod) const override;
  void settle(Snapshot& proposal) const override;
};

}  // namespace qrmd
