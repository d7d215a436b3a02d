#include "reactors/kubernetes/agenda.h"

#include <algorithm>
#include <utility>

namespace qrmd {

Agenda::Agenda(Loop& loop, std::function<void(const PodUid&)> review)
    : review_(std::move(review)), alarm_(loop, [this] { review_due(); }) {}

void Agenda::put(const PodUid& uid, Instant when) {
  Instant& due = due_.try_emplace(uid, when).first->second;
  due = std::min(due, when);
  alarm_.set(due);
}

void Agenda::review_due() {
  const Instant now = Steady::now();
  for (const auto& [uid, due] : std::exchange(due_, {})) due <= now ? review_(uid) : put(uid, due);
}

}  // namespace qrmd
