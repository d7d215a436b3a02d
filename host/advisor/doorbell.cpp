#include "host/advisor/doorbell.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "state/inotify_events.h"
#include "state/poll_until.h"

namespace qrmd {

Doorbell::Doorbell(std::filesystem::path socket)
    : socket_(std::move(socket)),
      rings_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      creations_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  watch_folder();
}

void Doorbell::ring() const { eventfd_write(rings_.get(), 1); }

void Doorbell::wait_until(std::chrono::steady_clock::time_point deadline) const {
  watch_folder();  // It may have been made again.
  std::array<pollfd, 2> sources{{{rings_.get(), POLLIN}, {creations_.get(), POLLIN}}};
  poll_until(sources, deadline);
  eventfd_t ignored = 0;
  eventfd_read(rings_.get(), &ignored);
}

bool Doorbell::take_creation() const {
  bool made = false;
  take_events(creations_, [&](const inotify_event& /*event*/, const char* name) {
    made = made || socket_.filename() == name;
  });
  return made;
}

// Where this fails, the socket is found by the next retry.
void Doorbell::watch_folder() const {
  inotify_add_watch(creations_.get(), socket_.parent_path().c_str(), IN_CREATE | IN_MOVED_TO);
}

}  // namespace qrmd
