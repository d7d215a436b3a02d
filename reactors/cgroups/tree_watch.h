#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reactors/pace.h"
#include "state/descriptor.h"

namespace qrmd {

// Sleeps until a cgroup is made or removed in a watched folder. Only `wake` is thread-safe.
class TreeWatch {
 public:
  static std::expected<TreeWatch, std::string> open();

  // Watching a folder again changes nothing. A failure only delays what the next repair finds.
  void add(const std::filesystem::path& folder);
  void remove(const std::filesystem::path& folder);

  void wake() const;
  // The folders that came or went. An empty path means that some were missed.
  std::vector<std::filesystem::path> wait(std::optional<Instant> until);

 private:
  TreeWatch() = default;

  Descriptor inotify_;
  Descriptor bell_;
  std::map<int, std::filesystem::path> folders_;
};

}  // namespace qrmd
