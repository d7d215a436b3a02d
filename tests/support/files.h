#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

#include "host/scratch_folder.h"

namespace qrmd {

// Makes the folders on the way, too.
inline void put_file(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

}  // namespace qrmd
