#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "state/descriptor.h"

namespace qrmd {

// Empties a non-blocking inotify queue. `visit` gets each event, and its name or "".
void take_events(const Descriptor& inotify, const auto& visit) {
  std::array<char, 16384> buffer{};
  ssize_t size = 0;
  while ((size = read(inotify.get(), buffer.data(), buffer.size())) > 0) {
    for (std::size_t at = 0; std::cmp_less(at, size);) {
      inotify_event event{};
      std::memcpy(&event, &buffer[at], sizeof event);
      at += sizeof event;
      visit(event, event.len > 0 ? &buffer[at] : "");
      at += event.len;
    }
  }
}

}  // namespace qrmd
