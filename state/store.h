#pragma once

#include <expected>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/descriptor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace qrmd {

// Named records in one SQLite file, each with a checksum of its bytes. For one thread at a time.
//
// SQLite takes a damaged log for one that ends early. So the file counts its commits, and a second
// small file repeats the count: it is never synced, and can only fall behind.
class Store {
 public:
  static constexpr int format_version = 1;

  struct Row {
    std::string key;
    std::optional<std::string> body;  // Writing a row without one deletes it.
  };

  struct Opened {
    std::unique_ptr<Store> store;
    std::vector<Row> rows;
    std::string damage;  // What is wrong, if anything. The rows are then those that were intact.
  };

  // Makes the file if there is none. A damaged one is left just as it is, and gives no store.
  // Fails when the file is from a later release, or cannot be read or written at all.
  static std::expected<Opened, std::string> open(const std::filesystem::path& file);
  // Renames the file and its log to names that are not taken, and returns the file's new name.
  static std::expected<std::filesystem::path, std::string> set_aside(
      const std::filesystem::path& file);

  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // One transaction, on disk when this returns. After a failure, open the file again.
  std::expected<void, std::string> write(std::span<const Row> rows);

 private:
  Store() = default;
  void load(Opened& opened, std::uint64_t witnessed);
  void read_rows(Opened& opened);
  sqlite3_stmt* prepare(const char* sql);

  sqlite3* database_ = nullptr;
  std::uint64_t commits_ = 0;
  Descriptor witness_;
  std::vector<sqlite3_stmt*> statements_;
  sqlite3_stmt* begin_ = nullptr;
  sqlite3_stmt* put_ = nullptr;
  sqlite3_stmt* delete_ = nullptr;
  sqlite3_stmt* commit_ = nullptr;
};

}  // namespace qrmd
