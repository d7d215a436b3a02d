#include "host/reload/file_watch.h"

#include <deque>

#include "state/inotify_events.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t renaming =
    IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF | IN_DELETE_SELF;
constexpr std::uint32_t writing = IN_MODIFY | IN_CLOSE_WRITE;
constexpr int most_links = 40;  // As in the kernel.

}  // namespace

FileWatch::FileWatch(const fs::path& file)
    : file_(fs::absolute(file)), events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (events_) {
    follow_path();
  } else {
    trouble_ = system_failure("cannot use inotify").error();
  }
}

bool FileWatch::changed() {
  bool changed = false;
  take_events(events_, [&](const inotify_event& event, const char* name) {
    const auto names = names_.find(event.wd);
    const bool ours = names != names_.end() && names->second.contains(name);
    if (!ours && (event.mask & IN_Q_OVERFLOW) == 0) return;
    changed = true;
    half_written_ = (event.mask & IN_MODIFY) != 0;
  });
  if (changed) follow_path();
  return changed;
}

void FileWatch::follow_path() {
  const auto before = std::exchange(names_, {});
  trouble_.clear();
  std::deque<fs::path> ahead(file_.begin(), file_.end());
  fs::path at;
  for (int links = 0; !ahead.empty() && links <= most_links;) {
    const fs::path name = ahead.front();
    ahead.pop_front();
    std::error_code error;
    if (const fs::path target = fs::read_symlink(at / name, error); !error) {
      watch(at, name, renaming);
      ahead.insert(ahead.begin(), target.begin(), target.end());
      ++links;
    } else if (ahead.empty() || !fs::is_directory(at / name, error)) {
      watch(at, name, renaming | writing);
      // The folder hears nothing of a file that is mounted into it.
      watch(at / name, "", writing);
      break;
    } else {
      at /= name;
    }
  }
  for (const auto& [id, names] : before) {
    if (!names_.contains(id)) inotify_rm_watch(events_.get(), id);
  }
}

void FileWatch::watch(const fs::path& folder, const std::string& name, std::uint32_t events) {
  const int id = inotify_add_watch(events_.get(), folder.c_str(), events | IN_MASK_ADD);
  if (id >= 0) {
    names_[id].insert({"", name});
  } else if (errno != ENOENT) {
    trouble_ = system_failure("cannot watch {}", quote(folder.native())).error();
  }
}

}  // namespace qrmd
