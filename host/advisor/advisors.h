#pragma once

#include <expected>
#include <memory>
#include <string>

#include "host/advisor/context.h"

namespace qrmd {

// The built-in advisor and the links to external ones, as far as the configuration has them.
// Start them before any door opens, so that no pod is placed without measured memory, or by
// advice that nobody will renew.
class Advisors {
 public:
  static std::expected<std::unique_ptr<Advisors>, std::string> start(const AdvisorContext& context);
  virtual ~Advisors() = default;
};

}  // namespace qrmd
