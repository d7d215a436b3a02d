#pragma once

#include <expected>
#include <memory>
#include <string>

#include "host/advisor/context.h"

namespace qrmd {

// Keeps in touch with the external advisor of one resource, on a thread of its own, and serves the
// socket on which that advisor calls back. Destroying it cancels any call at once.
class AdvisorLink {
 public:
  static std::expected<std::unique_ptr<AdvisorLink>, std::string> start(
      const AdvisorContext& context, Resource resource);
  virtual ~AdvisorLink() = default;
};

}  // namespace qrmd
