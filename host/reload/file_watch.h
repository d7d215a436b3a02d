#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "state/descriptor.h"

namespace qrmd {

// Follows what a path leads to: through saves in place, renames over it, and swaps of any symbolic
// link on the way, which is how a ConfigMap changes. For one thread.
class FileWatch {
 public:
  explicit FileWatch(const std::filesystem::path& file);

  // Readable when `changed` has something to look at.
  int descriptor() const { return events_.get(); }
  // Whether anything has happened to the file since the last call.
  bool changed();
  // Whether someone has written to it, and has not closed it yet.
  bool half_written() const { return half_written_; }
  // Why changes may go unnoticed, or nothing.
  const std::string& trouble() const { return trouble_; }

 private:
  void follow_path();
  void watch(const std::filesystem::path& folder, const std::string& name, std::uint32_t events);

  std::filesystem::path file_;
  Descriptor events_;
  std::map<int, std::set<std::string>> names_;  // By watch. The empty name is what is watched.
  bool half_written_ = false;
  std::string trouble_;
};

}  // namespace qrmd
