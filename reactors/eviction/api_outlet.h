#pragma once

#include "reactors/eviction/outlet.h"

namespace qrmd {
class Client;
}

namespace qrmd::eviction {

// Evicts through the Eviction API, which honours disruption budgets.
class ApiOutlet final : public Outlet {
 public:
  explicit ApiOutlet(Client& client) : client_(client) {}

  void evict(const Verdict& verdict, std::optional<std::chrono::seconds> grace, Done done) override;

 private:
  Client& client_;
};

}  // namespace qrmd::eviction
