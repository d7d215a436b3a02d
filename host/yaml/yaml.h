#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "state/parsing.h"

// YAML and JSON files as trees that know their lines. Aliases and merge keys are resolved, and a
// key that comes twice is a fault.

namespace qrmd {

struct YamlFault : std::runtime_error {
  YamlFault(int at, const std::string& why) : std::runtime_error(why), line(at) {}
  int line;
};

// Asking a value to be what it is not throws a YamlFault. Null passes for anything empty.
class Yaml {
 public:
  struct Entry;
  struct Content;

  Yaml();
  explicit Yaml(std::shared_ptr<const Content> content) : content_(std::move(content)) {}

  int line() const;
  bool is_null() const;
  bool is_list() const;
  bool is_map() const;

  const std::string& text() const;
  const std::vector<Yaml>& items() const;
  const std::vector<Entry>& entries() const;
  // The key's value, in any letter case. Null when it is missing.
  Yaml operator[](std::string_view key) const;

  [[noreturn]] void fail(const std::string& why) const { throw YamlFault{line(), why}; }

  // The parsed text. A fault starts with `what`.
  template <class Parse>
  auto as(std::string_view what, Parse parse) const {
    auto value = parse(text());
    if (!value) fail(fmt::format("{}: {}", what, value.error()));
    return std::move(*value);
  }

 private:
  std::shared_ptr<const Content> content_;
};

struct Yaml::Entry {
  std::string key;
  int line = 0;
  Yaml value;
};

// How messages name a file: "-" is standard input.
std::string display_name(const std::string& file);

// Hands each document that is not empty to `read`. A fault, in the file or thrown by `read`,
// comes back as "FILE:LINE: why".
Parsed<void> read_yaml(const std::string& file, const std::function<void(const Yaml&)>& read);

}  // namespace qrmd
