#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>

#include "state/parsing.h"

// The JSON files in which a kubelet or Katalyst notes who has what.

namespace qrmd {

constexpr std::size_t largest_checkpoint = 32UL << 20;
constexpr std::size_t deepest_checkpoint = 16;

// Hands the file's text to `parse`, and returns whether there was a file. An error names the file.
Parsed<bool> read_checkpoint(const std::filesystem::path& file,
                             const std::function<Parsed<void>(std::string_view)>& parse);

// Hands the text's JSON to `read`, whose exceptions become the error. A repeated key is one too.
Parsed<void> parse_checkpoint(std::string_view text,
                              const std::function<void(const nlohmann::json&)>& read);

// Calls `visit` with each key and value of an object, or of null. Its faults gain the key.
void for_each_member(const nlohmann::json& object,
                     const std::function<void(const std::string&, const nlohmann::json&)>& visit);

// The object's member, or null where it has none.
const nlohmann::json& member_or_null(const nlohmann::json& object, const char* key);

// For use under `parse_checkpoint`.
template <class T>
T or_throw(Parsed<T> parsed) {
  if (!parsed) throw std::invalid_argument(parsed.error());
  if constexpr (!std::is_void_v<T>) return std::move(*parsed);
}

}  // namespace qrmd
