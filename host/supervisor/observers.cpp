#include "host/supervisor/observers.h"

#include <spdlog/spdlog.h>

namespace qrmd {

void Observers::add(Observer& observer) {
  const std::scoped_lock guard{mutex_};
  observers_.push_back(&observer);
}

void Observers::remove(Observer& observer) {
  const std::scoped_lock guard{mutex_};
  std::erase(observers_, &observer);
}

void Observers::tell(const std::function<void(Observer&)>& news) {
  const std::scoped_lock guard{mutex_};
  for (auto* observer : observers_) call_out([&] { news(*observer); });
}

void Observers::refused(const PodIntent& pod, const Refusal& refusal) {
  spdlog::warn("refused pod {} ({}): {}", quote(pod.name_space + "/" + pod.name), refusal.cause,
               refusal.message);
  tell([&](Observer& observer) { observer.refused(pod, refusal); });
}

void call_out(const std::function<void()>& callback) {
  try {
    callback();
  } catch (const std::exception& error) {
    spdlog::error("a callback failed: {}", quote(error.what()));
  }
}

}  // namespace qrmd
