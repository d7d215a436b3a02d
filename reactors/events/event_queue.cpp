#include "reactors/events/event_queue.h"

#include <algorithm>

namespace qrmd {
namespace {

using Event = EventQueue::Event;

bool waiting(const Event& event) { return event.written < event.count; }

auto same_subject(const Notice& notice) {
  return [&](const Event& event) {
    return event.notice.uid == notice.uid && event.notice.reason == notice.reason;
  };
}

}  // namespace

Instant Event::ready() const {
  return written_at + (written == 0 ? between_news : between_repeats);
}

bool EventQueue::add(Notice notice, Time now) {
  auto place = std::ranges::find_if(events_, same_subject(notice));
  if (place != events_.end() && place->notice.message == notice.message) {
    ++place->count;
    place->last = now;
    return true;
  }
  if (place == events_.end()) place = events_.emplace(place);
  *place = {.notice = std::move(notice),
            .id = next_id_++,
            .first = now,
            .last = now,
            .written_at = place->written_at};
  if (events_.size() <= capacity) return true;

  const auto worth = [](const Event& event) {
    return std::pair{waiting(event), waiting(event) && event.notice.warning};
  };
  const auto least = std::ranges::min_element(events_, {}, worth);
  const bool lost = waiting(*least);
  events_.erase(least);
  return !lost;
}

const Event* EventQueue::next(Instant now) const {
  const auto first = std::ranges::min_element(events_, {}, [&](const Event& event) {
    return std::tuple{!waiting(event), std::max(now, event.ready()), !event.notice.warning};
  });
  return first != events_.end() && waiting(*first) ? &*first : nullptr;
}

void EventQueue::written(const Event& event, int count, Instant now) {
  const auto place = std::ranges::find_if(events_, same_subject(event.notice));
  if (place == events_.end()) return;
  place->written_at = now;
  if (place->id == event.id) place->written = count;
}

}  // namespace qrmd
