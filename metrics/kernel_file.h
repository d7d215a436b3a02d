#pragma once

#include <cstdint>
#include <expected>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

// Reads the text files of procfs, sysfs and cgroupfs, which have no size and may go at any moment.

namespace qrmd {

std::expected<std::string, std::error_code> read_kernel_file(const std::filesystem::path& path);

// The pieces between the separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

std::optional<std::int64_t> to_number(std::string_view text);

// The number that follows the word `key`, as in "populated 1" or "Node 0 Dirty: 8 kB".
std::optional<std::int64_t> number_after(std::string_view text, std::string_view key);

}  // namespace qrmd
