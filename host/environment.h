#pragma once

#include <cstdlib>
#include <string>

namespace qrmd {

// Empty where the variable is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

}  // namespace qrmd
