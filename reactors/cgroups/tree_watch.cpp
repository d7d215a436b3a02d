#include "reactors/cgroups/tree_watch.h"

#include <sys/eventfd.h>

#include <array>

#include "state/inotify_events.h"
#include "state/poll_until.h"

namespace qrmd {

std::expected<TreeWatch, std::string> TreeWatch::open() {
  TreeWatch watch;
  watch.bell_ = Descriptor{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  if (watch.bell_) watch.inotify_ = Descriptor{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  if (!watch.inotify_) return system_failure("cannot watch for new cgroups");
  return watch;
}

void TreeWatch::add(const std::filesystem::path& folder) {
  const int id =
      inotify_add_watch(inotify_.get(), folder.c_str(), IN_CREATE | IN_DELETE | IN_ONLYDIR);
  if (id < 0 || folders_.contains(id)) return;
  remove(folder);  // The kernel keeps the watch of a removed cgroup that had this name.
  folders_[id] = folder;
}

void TreeWatch::remove(const std::filesystem::path& folder) {
  std::erase_if(folders_, [&](const auto& watched) {
    if (watched.second.native() != folder.native()) return false;
    inotify_rm_watch(inotify_.get(), watched.first);
    return true;
  });
}

void TreeWatch::wake() const { eventfd_write(bell_.get(), 1); }

std::vector<std::filesystem::path> TreeWatch::wait(std::optional<Instant> until) {
  std::array sources{pollfd{inotify_.get(), POLLIN}, pollfd{bell_.get(), POLLIN}};
  poll_until(sources, until);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);

  std::vector<std::filesystem::path> changed;
  take_events(inotify_, [&](const inotify_event& event, const char* name) {
    const auto folder = folders_.find(event.wd);
    if ((event.mask & IN_Q_OVERFLOW) != 0) changed.emplace_back();
    if ((event.mask & IN_ISDIR) != 0 && event.len > 0 && folder != folders_.end()) {
      changed.push_back(folder->second / name);
    }
  });
  return changed;
}

}  // namespace qrmd
