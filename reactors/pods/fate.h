#pragma once

#include <optional>

#include "reactors/pace.h"
#include "state/text.h"

// Whether a pod in the ledger has ended, as far as the API server can tell.

namespace qrmd {

enum class Shown : std::uint8_t { not_at_all, running, finished };

// What the watch has shown since the pod's admission.
struct Evidence {
  Shown shown = Shown::not_at_all;  // Now. A terminating pod still runs.
  bool through_mirror = false;
  bool ran = false;                  // It was shown running at some time.
  bool deleted = false;              // Itself, and not a mirror of it.
  Instant doubted_since;             // Its admission, or when it was last shown running.
  std::optional<Instant> listed_at;  // When the last whole list began.
};

enum class Fate : std::uint8_t {
  running,
  in_grace,    // The watch may not have had time to show it.
  needs_list,  // The grace is over, but no list has begun since.
  deleted,
  finished,
  unlisted,
};
constexpr auto names_of(Fate /*unused*/) {
  return std::to_array<std::string_view>(
      {"running", "in-grace", "needs-list", "deleted", "finished", "unlisted"});
}

constexpr Fate judge(const Evidence& evidence, Milliseconds grace, Instant now) {
  if (evidence.shown == Shown::running) return Fate::running;
  if (evidence.deleted) return Fate::deleted;
  // A static pod starts again under the same UID, while its mirror still shows its last end.
  const bool finished = evidence.shown == Shown::finished;
  if (finished && (evidence.ran || !evidence.through_mirror)) return Fate::finished;

  const Instant grace_ends = evidence.doubted_since + grace;
  if (now < grace_ends) return Fate::in_grace;
  if (evidence.listed_at < grace_ends) return Fate::needs_list;
  return finished ? Fate::finished : Fate::unlisted;
}

}  // namespace qrmd
