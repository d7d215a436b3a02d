#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "reactors/kubernetes/loop.h"

namespace qrmd {

// The pods or claims that a reactor must look at again, and when. For the loop's thread.
template <class Uid>
class Agenda {
 public:
  Agenda(Loop& loop, std::function<void(const Uid&)> review)
      : review_(std::move(review)), alarm_(loop, [this] { review_due(); }) {}

  // The earliest time put for one stands.
  void put(const Uid& uid, Instant when = {}) {
    Instant& due = due_.try_emplace(uid, when).first->second;
    due = std::min(due, when);
    alarm_.set(due);
  }

 private:
  void review_due() {
    const Instant now = Steady::now();
    for (const auto& [uid, due] : std::exchange(due_, {})) {
      due <= now ? review_(uid) : put(uid, due);
    }
  }

  std::function<void(const Uid&)> review_;
  std::map<Uid, Instant> due_;
  Loop::Alarm alarm_;
};

}  // namespace qrmd
