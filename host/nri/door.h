#pragma once

#include <expected>
#include <memory>
#include <string>

#include "host/nri/context.h"

namespace qrmd::nri {

// qrmd as a plugin of the container runtime. Its thread connects, and connects again whenever the
// runtime goes away. It stands back for good from a kubelet that pins containers itself.
class Door {
 public:
  static std::expected<std::unique_ptr<Door>, std::string> open(Context context);
  virtual ~Door() = default;
};

}  // namespace qrmd::nri
