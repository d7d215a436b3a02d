#include "reactors/cgroups/write_log.h"

#include <algorithm>
#include <set>

#include "state/inotify_events.h"

namespace qrmd {

WriteLog::WriteLog() : inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void WriteLog::watch(const PodUid& uid, const std::vector<std::filesystem::path>& folders) {
  Watches watches;
  for (const auto& folder : folders) {
    const int id = inotify_add_watch(inotify_.get(), folder.c_str(),
                                     IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_ONLYDIR);
    watches.touched |= id < 0;
    if (id >= 0) watches.ids.push_back(id);
  }
  for (const int old : pods_[uid].ids) {
    if (std::ranges::count(watches.ids, old) == 0) inotify_rm_watch(inotify_.get(), old);
  }
  pods_[uid] = std::move(watches);
}

void WriteLog::forget(const PodUid& uid) {
  watch(uid, {});
  pods_.erase(uid);
}

void WriteLog::catch_up() {
  std::set<int> written;
  bool overflowed = false;
  take_events(inotify_, [&](const inotify_event& event, const char* /*name*/) {
    written.insert(event.wd);
    overflowed |= (event.mask & IN_Q_OVERFLOW) != 0;
  });
  for (auto& [uid, watches] : pods_) {
    watches.touched |= overflowed || std::ranges::any_of(
                                         watches.ids, [&](int id) { return written.contains(id); });
  }
}

bool WriteLog::untouched(const PodUid& uid) const {
  const auto found = pods_.find(uid);
  return found != pods_.end() && !found->second.touched;
}

}  // namespace qrmd
