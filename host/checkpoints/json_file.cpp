#include "host/checkpoints/json_file.h"

#include <nlohmann/json.hpp>
#include <set>

#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;

// Throws at what the parser would take in silence, before any of it is built.
class Vetting final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(std::size_t /*size*/) override {
    keys_.emplace_back();
    if (keys_.size() <= deepest_checkpoint) return true;
    throw std::invalid_argument(fmt::format("it nests deeper than {} levels", deepest_checkpoint));
  }
  bool key(string_t& name) override {
    if (keys_.back().insert(name).second) return true;
    throw std::invalid_argument(fmt::format("the key {} comes twice", quote(name)));
  }
  bool end_object() override {
    keys_.pop_back();
    return true;
  }
  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    throw std::invalid_argument(fmt::format("it is cut short, or is not JSON, at byte {}", byte));
  }

 private:
  std::vector<std::set<std::string>> keys_;
};

std::string too_large() {
  return fmt::format("it is larger than {} MiB", largest_checkpoint >> 20);
}

// The library's messages start with a code in brackets.
std::string_view without_code(std::string_view message) {
  return message.starts_with("[json.") ? message.substr(message.find(' ') + 1) : message;
}

Parsed<std::string> text_of(const std::filesystem::path& file) {
  std::error_code error;
  const auto size = file_size(file, error);
  if (error) return std::unexpected(error.message());
  if (size > largest_checkpoint) return std::unexpected(too_large());
  auto text = read_kernel_file(file);
  if (!text) return std::unexpected(text.error().message());
  return std::move(*text);
}

}  // namespace

Parsed<bool> read_checkpoint(const std::filesystem::path& file,
                             const std::function<Parsed<void>(std::string_view)>& parse) {
  std::error_code ignored;
  if (status(file, ignored).type() == std::filesystem::file_type::not_found) return false;
  const auto text = text_of(file);
  const auto parsed = text ? parse(*text) : std::unexpected(text.error());
  if (parsed) return true;
  return std::unexpected(fmt::format("cannot read {}: {}", quote(file.native()), parsed.error()));
}

Parsed<void> parse_checkpoint(std::string_view text, const std::function<void(const Json&)>& read) {
  if (text.size() > largest_checkpoint) return std::unexpected(too_large());
  try {
    Vetting vetting;
    Json::sax_parse(text, &vetting);
    read(Json::parse(text));
  } catch (const std::exception& error) {
    return std::unexpected(std::string{without_code(error.what())});
  }
  return {};
}

void for_each_member(const Json& object,
                     const std::function<void(const std::string&, const Json&)>& visit) {
  if (object.is_null()) return;
  if (!object.is_object()) {
    throw std::invalid_argument(
        fmt::format("expected an object, but found {}", object.type_name()));
  }
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    try {
      visit(key, value);
    } catch (const std::exception& error) {
      throw std::invalid_argument(fmt::format("{}: {}", quote(key), without_code(error.what())));
    }
  }
}

const Json& member_or_null(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

}  // namespace qrmd
