#include "host/yaml/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <ranges>
#include <sstream>
#include <system_error>

namespace qrmd {

namespace {

enum class Shape : std::uint8_t { null, text, list, map };
constexpr auto names_of(Shape /*unused*/) {
  return std::to_array<std::string_view>(
      {"nothing", "a single value", "a list", "keys with values"});
}

}  // namespace

struct Yaml::Content {
  Shape shape = Shape::null;
  int line = 0;
  std::string text;
  std::vector<Yaml> items;
  std::vector<Entry> entries;
};

namespace {

constexpr std::size_t most_bytes = 16UL << 20;
constexpr std::size_t most_levels = 100;
// What the aliases of one file may stand for, counting each value and each 16 bytes of text.
constexpr std::size_t most_expansion = 2'000'000;

const Yaml::Content& expect(const Yaml::Content* content, Shape shape) {
  const auto& node = *content;
  if (node.shape == shape || node.shape == Shape::null) return node;
  const auto found =
      node.shape == Shape::text ? quote(node.text) : std::string{to_string(node.shape)};
  throw YamlFault{node.line, fmt::format("expected {}, but found {}", shape, found)};
}

// Pairs up keys and values. A key written out wins over a merged one.
std::vector<Yaml::Entry> entries_from(const std::vector<Yaml>& items) {
  std::vector<Yaml::Entry> entries;
  std::vector<Yaml> merged;
  std::map<std::string_view, int> lines;
  for (std::size_t at = 0; at + 1 < items.size(); at += 2) {
    const Yaml& key = items[at];
    const Yaml& value = items[at + 1];
    if (key.text() == "<<") {
      const auto maps = value.is_list() ? value.items() : std::vector{value};
      merged.insert(merged.end(), maps.begin(), maps.end());
    } else if (const auto [first, fresh] = lines.emplace(key.text(), key.line()); fresh) {
      entries.push_back({key.text(), key.line(), value});
    } else {
      key.fail(fmt::format("{} was already set on line {}", quote(key.text()), first->second));
    }
  }
  for (const Yaml& map : merged) {
    for (const auto& entry : map.entries()) {
      if (lines.emplace(entry.key, entry.line).second) entries.push_back(entry);
    }
  }
  return entries;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  const Yaml& document() const { return document_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser finds one empty document after another, for ever.
    if (mark.pos == std::exchange(last_start_, mark.pos)) {
      throw YamlFault{mark.line + 1, "this is not valid YAML"};
    }
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Shape::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    open(Shape::text, mark, anchor);
    open_.back().node.text = text;
    open_.back().size += text.size() / 16;
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw YamlFault{mark.line + 1, "an alias is inside its own anchor"};
    }
    check_depth(mark, found->second.levels);
    expansion_ += found->second.size;
    if (expansion_ > most_expansion) {
      throw YamlFault{mark.line + 1,
                      fmt::format("the aliases stand for more than {} values", most_expansion)};
    }
    add(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Shape::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Shape::map, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Yaml::Content node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t size = 1;
    std::size_t levels = 1;
  };
  struct Closed {
    Yaml value;
    // With its aliases expanded.
    std::size_t size = 0;
    std::size_t levels = 0;
  };

  void check_depth(const YAML::Mark& mark, std::size_t more_levels) const {
    if (open_.size() + more_levels <= most_levels) return;
    throw YamlFault{mark.line + 1, fmt::format("values nest deeper than {} levels", most_levels)};
  }

  void open(Shape shape, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(mark, 1);
    open_.push_back({{.shape = shape, .line = mark.line + 1}, anchor});
  }

  void close() {
    auto [node, anchor, size, levels] = std::move(open_.back());
    open_.pop_back();
    if (node.shape == Shape::map) node.entries = entries_from(std::exchange(node.items, {}));
    const Closed closed{Yaml{std::make_shared<const Yaml::Content>(std::move(node))}, size, levels};
    if (anchor != YAML::NullAnchor) anchors_[anchor] = closed;
    add(closed);
  }

  void add(const Closed& closed) {
    if (open_.empty()) {
      document_ = closed.value;
      return;
    }
    open_.back().node.items.push_back(closed.value);
    open_.back().size += closed.size;
    open_.back().levels = std::max(open_.back().levels, closed.levels + 1);
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, Closed> anchors_;
  std::size_t expansion_ = 0;
  int last_start_ = -1;
  Yaml document_;
};

Parsed<std::string> read_bytes(const std::string& file) {
  const auto failed = [] { return std::unexpected(std::generic_category().message(errno)); };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened{
      file == "-" ? nullptr : std::fopen(file.c_str(), "rbe"), std::fclose};
  std::FILE* const stream = file == "-" ? stdin : opened.get();
  if (stream == nullptr) return failed();
  std::string bytes;
  std::array<char, 16384> block{};
  while (std::feof(stream) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), stream));
    if (std::ferror(stream) != 0) return failed();
    if (bytes.size() > most_bytes) {
      return std::unexpected(fmt::format("it is larger than {} MiB", most_bytes >> 20));
    }
  }
  return bytes;
}

// JSON may escape an emoji as a pair of surrogates, which YAML does not allow.
std::string without_surrogates(std::string_view bytes) {
  constexpr std::size_t pair_size = 12;
  std::string text;
  for (auto at = bytes.find("\\u"); at != std::string_view::npos; at = bytes.find("\\u")) {
    const std::string pair{bytes.substr(at, pair_size)};
    const bool paired = same_but_for_case(pair.substr(0, 3), "\\ud") && pair.rfind('\\') == 6;
    const auto letter = nlohmann::json::parse(paired ? '"' + pair + '"' : "0", nullptr, false);
    const bool joined = letter.is_string();
    text.append(bytes.substr(0, at)).append(joined ? letter.get<std::string>() : "\\u");
    bytes.remove_prefix(at + (joined ? pair.size() : 2));
  }
  return text.append(bytes);
}

// The parser's own words rarely say what a person should mend.
std::string explain(const YAML::Exception& error, std::string_view text) {
  std::string_view before;
  std::string_view line;
  for (const auto part : text | std::views::split('\n') | std::views::take(error.mark.line + 1)) {
    before = std::exchange(line, {part.begin(), part.end()});
  }
  const auto has = [&](std::string_view sign) {
    return before.contains(sign) || line.contains(sign);
  };
  std::string why = "the parser says " + quote(error.msg);
  if (has("\t")) why = "indent with spaces, not tabs";
  if (has("\xc2\xa0")) why = "it has a non-breaking space where a plain one belongs";
  if (has("```")) why = "remove the Markdown fence";
  if (trim(before).starts_with("//")) why = "a comment starts with #";
  return fmt::format("this is not valid YAML, at {}: {}", quote(trim(line)), why);
}

}  // namespace

Yaml::Yaml() {
  static const auto null = std::make_shared<const Content>();
  content_ = null;
}

int Yaml::line() const { return content_->line; }
bool Yaml::is_null() const { return content_->shape == Shape::null; }
bool Yaml::is_list() const { return content_->shape == Shape::list; }
bool Yaml::is_map() const { return content_->shape == Shape::map; }

const std::string& Yaml::text() const { return expect(content_.get(), Shape::text).text; }
const std::vector<Yaml>& Yaml::items() const { return expect(content_.get(), Shape::list).items; }
const std::vector<Yaml::Entry>& Yaml::entries() const {
  return expect(content_.get(), Shape::map).entries;
}

Yaml Yaml::operator[](std::string_view key) const {
  const Entry* found = nullptr;
  for (const auto& entry : entries()) {
    if (!same_but_for_case(trim(entry.key), key)) continue;
    if (found != nullptr) {
      throw YamlFault{entry.line, fmt::format("{} was already set on line {}", key, found->line)};
    }
    found = &entry;
  }
  // A fault in a missing value points at the place that lacks it.
  return found != nullptr ? found->value
                          : Yaml{std::make_shared<const Content>(Content{.line = line()})};
}

std::string display_name(const std::string& file) { return file == "-" ? "standard input" : file; }

Parsed<void> read_yaml(const std::string& file, const std::function<void(const Yaml&)>& read) {
  const auto fault = [&](int line, std::string_view why) {
    return std::unexpected(fmt::format("{}:{}: {}", display_name(file), line, why));
  };
  const auto bytes = read_bytes(file);
  if (!bytes) return std::unexpected(fmt::format("{}: {}", display_name(file), bytes.error()));
  std::string text = without_surrogates(*bytes);
  // YAML ends a line at a lone carriage return too, but the parser does not.
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  std::istringstream stream{text};
  try {
    YAML::Parser parser{stream};
    TreeBuilder builder;
    while (parser.HandleNextDocument(builder)) {
      if (!builder.document().is_null()) read(builder.document());
    }
  } catch (const YamlFault& error) {
    return fault(error.line, error.what());
  } catch (const YAML::Exception& error) {
    return fault(error.mark.line + 1, explain(error, text));
  }
  return {};
}

}  // namespace qrmd
