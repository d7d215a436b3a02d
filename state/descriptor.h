#pragma once

#include <unistd.h>

#include <cerrno>
#include <expected>
#include <string>
#include <system_error>
#include <utility>

#include "state/text.h"

namespace qrmd {

// Owns a file descriptor. A negative number is none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

// Says what failed, and why by errno.
template <class... Args>
std::unexpected<std::string> system_failure(fmt::format_string<Args...> what, Args&&... args) {
  const std::string why = std::generic_category().message(errno);
  return std::unexpected(fmt::format(what, std::forward<Args>(args)...) + ": " + why);
}

}  // namespace qrmd
