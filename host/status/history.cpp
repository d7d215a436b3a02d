#include "host/status/history.h"

#include <algorithm>
#include <functional>

namespace qrmd::status {
namespace {

constexpr std::size_t longest_name = 253;
// What a node of a map or list costs besides its text.
constexpr std::size_t overhead = 112;

bool in_a_dialect(std::string_view key) {
  return key.contains("katalyst.kubewharf.io/") || key.contains("koordinator.sh/") ||
         key.starts_with("qrmd.io/") || key.starts_with("pod.kubernetes.io/");
}

void keep_keys(const PodDescription& pod, Story& story) {
  constexpr std::size_t most_unkept = 8;
  std::size_t room = History::most_key_bytes;
  story.unkept.clear();
  for (const auto part : {&PodDescription::labels, &PodDescription::annotations}) {
    (story.pod.*part).clear();
    for (const auto& [key, value] : pod.*part) {
      if (!in_a_dialect(key)) continue;
      if (const std::size_t size = overhead + key.size() + value.size(); size <= room) {
        room -= size;
        (story.pod.*part).emplace(key, value);
      } else if (story.unkept.size() < most_unkept) {
        story.unkept.push_back(key.substr(0, longest_name));
      }
    }
  }
  story.pod.qos = pod.qos;
  story.described = true;
}

std::size_t bytes_of(const Story& story) {
  const PodDescription& pod = story.pod;
  std::size_t bytes = sizeof story + overhead + 2 * pod.uid.text.size() + pod.name_space.size() +
                      pod.name.size() + story.events.capacity() * sizeof(Event);
  for (const StringMap* part : {&pod.labels, &pod.annotations}) {
    for (const auto& [key, value] : *part) bytes += overhead + key.size() + value.size();
  }
  for (const auto& key : story.unkept) bytes += sizeof(std::string) + key.size();
  for (const Event& event : story.events) bytes += event.message.capacity() + event.other.size();
  return bytes;
}

void stamp(Event& event, Time now, std::uint64_t order) {
  if (event.message.size() > History::longest_message) {
    event.message = event.message.substr(0, History::longest_message) + "...";
  }
  event.first = event.last = now;
  event.order = order;
}

bool repeats(const Event& news, const Event& old) {
  if (news.kind != old.kind || news.other != old.other || news.last - old.last > History::episode) {
    return false;
  }
  if (news.kind == Kind::stalled || news.kind == Kind::throttled) return news.node == old.node;
  return (news.kind == Kind::refused || news.kind == Kind::spared) && news.message == old.message;
}

void append(std::vector<Event>& events, Event event) {
  const auto old = std::ranges::find_if(events, std::bind_front(repeats, std::cref(event)));
  if (old != events.end()) {
    event.first = old->first;
    event.count += old->count;
    event.lost += old->lost;
    events.erase(old);
  } else if (events.size() == History::most_events) {
    // How the pod came by its place outlasts the rest.
    const auto passing = [](const Event& it) { return it.kind != Kind::granted; };
    const auto half = events.begin() + History::most_events / 2;
    events.erase(std::find_if(events.begin(), half, passing));
  }
  events.push_back(std::move(event));
}

}  // namespace

void History::edit(const auto& pod, Shelf* shelf, const auto& change) {
  if (pod.uid.text.size() > longest_name) return;
  const auto [found, fresh] = index_.try_emplace(pod.uid);
  if (fresh) {
    found->second = absent_.entries.insert(absent_.entries.end(), {.shelf = &absent_});
    found->second->story.pod.uid = pod.uid;
  }
  Entry& entry = *found->second;
  entry.story.pod.name_space.assign(pod.name_space, 0, longest_name);
  entry.story.pod.name.assign(pod.name, 0, longest_name);
  entry.story.order = ++order_;
  change(entry.story);

  Shelf& to = shelf != nullptr ? *shelf : *entry.shelf;
  to.entries.splice(to.entries.end(), entry.shelf->entries, found->second);
  entry.shelf->bytes -= entry.bytes;
  entry.shelf = &to;
  entry.bytes = bytes_of(entry.story);
  to.bytes += entry.bytes;
  while (to.entries.size() > to.bounds.stories || to.bytes > to.bounds.bytes) {
    to.bytes -= to.entries.front().bytes;
    index_.erase(to.entries.front().story.pod.uid);
    to.entries.pop_front();
  }
}

void History::describe(const PodDescription& pod) {
  const std::scoped_lock lock{mutex_};
  if (const auto known = index_.find(pod.uid); known != index_.end()) {
    if (known->second->shelf == &present_ && known->second->story.described) return;
  }
  edit(pod, nullptr, [&](Story& story) { keep_keys(pod, story); });
}

void History::arrive(const PodIntent& pod) {
  const std::scoped_lock lock{mutex_};
  edit(pod, &present_, [](Story& story) { story.arrived = story.order; });
}

void History::leave(const PodIntent& pod) {
  const std::scoped_lock lock{mutex_};
  edit(pod, &absent_, [](Story& /*story*/) {});
}

void History::note(const PodIntent& pod, Event event, Time now) {
  const std::scoped_lock lock{mutex_};
  edit(pod, nullptr, [&](Story& story) {
    stamp(event, now, story.order);
    append(story.events, std::move(event));
  });
}

void History::note_shared(std::string subject, Event event, Time now) {
  const std::scoped_lock lock{mutex_};
  stamp(event, now, ++order_);
  if (shared_.size() == most_shared_events) shared_.pop_front();
  shared_.emplace_back(std::move(subject), std::move(event));
}

void History::for_each(const std::function<void(const Story&)>& visit) const {
  const std::scoped_lock lock{mutex_};
  for (const Shelf* shelf : {&absent_, &present_}) {
    for (const Entry& entry : shelf->entries) visit(entry.story);
  }
}

std::optional<Story> History::story(const PodUid& uid) const {
  const std::scoped_lock lock{mutex_};
  const auto found = index_.find(uid);
  return found == index_.end() ? std::nullopt : std::optional{found->second->story};
}

std::vector<Event> History::shared_events(const std::vector<std::string>& subjects,
                                          std::uint64_t after) const {
  const std::scoped_lock lock{mutex_};
  std::vector<Event> events;
  for (const auto& [subject, event] : shared_) {
    if (event.order > after && std::ranges::count(subjects, subject) > 0) events.push_back(event);
  }
  return events;
}

}  // namespace qrmd::status
