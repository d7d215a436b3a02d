#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "host/config/config.h"
#include "state/refusal.h"

namespace qrmd {

// A part of the daemon that takes new settings by starting again. Thread-safe.
template <class Part>
class Restartable {
 public:
  // Gives null where the configuration turns the part off. The configuration outlives the part.
  using Start = std::function<std::expected<std::unique_ptr<Part>, std::string>(const Config&)>;

  explicit Restartable(Start start) : start_(std::move(start)) {}

  // Ends the part first, if it is running.
  std::expected<void, std::string> start(const Config& config) {
    const std::scoped_lock lock{mutex_};
    part_.reset();
    config_ = config;
    auto started = start_(config_);
    if (!started) return failure(started);
    part_ = std::move(*started);
    return {};
  }

  // Calls `use` with the part or with null, which it must not keep.
  template <class Use>
  auto with(Use use) const {
    const std::scoped_lock lock{mutex_};
    return use(part_.get());
  }

 private:
  Start start_;
  mutable std::mutex mutex_;
  Config config_;
  std::unique_ptr<Part> part_;
};

}  // namespace qrmd
