#pragma once

#include <cstdlib>
#include <string>

namespace qrmd {

// How long a test goes on. The environment variable asks for a longer run than the usual one.
inline unsigned rounds(const char* variable, unsigned usual) {
  const char* asked = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return asked == nullptr ? usual : static_cast<unsigned>(std::stoul(asked));
}

// Whether this is the emulated guest, which is slow but ours to change.
inline bool in_guest() { return rounds("QRMD_GUEST", 0) != 0; }

// Thousands of syncs would take long on a disk.
inline void keep_scratch_files_in_memory() {
  setenv("TMPDIR", "/dev/shm", 1);  // NOLINT(concurrency-mt-unsafe): no thread is running.
}

// Under the sanitizers sizes mean nothing, and long runs take too long.
#ifdef QRMD_SANITIZE
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

}  // namespace qrmd
