#include "state/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>
#include <zlib.h>

#include <charconv>
#include <fstream>
#include <system_error>

namespace qrmd {
namespace {

namespace fs = std::filesystem;

constexpr int application_id = 0x71726d64;  // "qrmd"

constexpr std::string_view commits_key = "sequence";

struct StoreError : std::runtime_error {
  StoreError(const std::string& message, bool is_damage)
      : std::runtime_error(message), damage(is_damage) {}
  bool damage;
};

int check(sqlite3* database, int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
  std::string message = sqlite3_errmsg(database);
  if (const int cause = sqlite3_system_errno(database); cause != 0 && code != SQLITE_CORRUPT) {
    message += ": " + std::generic_category().message(cause);
  }
  // Our statements are fixed, so a plain error means that the tables are not the ones we made.
  throw StoreError{message,
                   code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR};
}

void execute(sqlite3* database, const std::string& sql) {
  check(database, sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr));
}

bool step(sqlite3_stmt* statement) {
  const int code = sqlite3_step(statement);
  if (code != SQLITE_ROW) sqlite3_reset(statement);
  return check(sqlite3_db_handle(statement), code) == SQLITE_ROW;
}

std::string text_at(sqlite3_stmt* statement, int column) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {bytes, bytes + sqlite3_column_bytes(statement, column)};
}

std::string single_value(sqlite3_stmt* statement) {
  std::string value = step(statement) ? text_at(statement, 0) : "";
  sqlite3_reset(statement);
  return value;
}

void bind_text(sqlite3_stmt* statement, int position, std::string_view text) {
  sqlite3_bind_text64(statement, position, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

sqlite3_int64 checksum(std::string_view key, std::string_view body) {
  uLong sum = 0;
  for (const auto part : {key, body}) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<sqlite3_int64>(sum);
}

fs::path log_of(const fs::path& file) { return file.string() + "-wal"; }

fs::path witness_of(const fs::path& file) { return file.string() + "-sequence"; }

// Whoever removes the file and its log means to start afresh.
std::uint64_t witnessed_commits(const fs::path& file) {
  std::error_code unknown;
  std::uint64_t commits = 0;
  if (fs::exists(file, unknown)) std::ifstream{witness_of(file)} >> commits;
  return commits;
}

void witness(const Descriptor& file, std::uint64_t commits) {
  const std::string text = fmt::format("{:020}\n", commits);
  std::ignore = pwrite(file.get(), text.data(), text.size(), 0);
}

bool has_content(const fs::path& file) {
  std::error_code absent;
  return fs::file_size(file, absent) > 0 && !absent;
}

}  // namespace

std::expected<Store::Opened, std::string> Store::open(const fs::path& file) {
  // SQLite would take this for a new file, and delete the log.
  if (!has_content(file) && has_content(log_of(file))) {
    return Opened{.damage = "it is empty or missing, but its log is not"};
  }
  const std::uint64_t witnessed = witnessed_commits(file);
  if (witnessed > 0 && !has_content(file)) return Opened{.damage = "it has been emptied"};
  Opened opened{.store = std::unique_ptr<Store>{new Store}};
  sqlite3*& database = opened.store->database_;
  try {
    const int code = sqlite3_open(file.c_str(), &database);
    check(database, code);
    // Until the file has proved sound, closing it must not change it.
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    opened.store->load(opened, witnessed);
    opened.store->witness_ =
        Descriptor{::open(witness_of(file).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    witness(opened.store->witness_, opened.store->commits_);
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  } catch (const StoreError& error) {
    if (!error.damage) return std::unexpected(fmt::format("{}: {}", file.string(), error.what()));
    opened.damage = error.what();
    opened.store.reset();
  }
  return opened;
}

void Store::load(Opened& opened, std::uint64_t witnessed) {
  // One process has the file, so SQLite needs no locks or shared memory. A short log is soon
  // written over in place, which syncs faster than a growing one.
  execute(database_,
          "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL;"
          "PRAGMA wal_autocheckpoint = 256; PRAGMA cache_size = 128");
  const int version = std::stoi(single_value(prepare("PRAGMA user_version")));
  const bool ours = std::stoi(single_value(prepare("PRAGMA application_id"))) == application_id;
  if (ours && version > format_version) {
    throw StoreError{fmt::format("it has format version {}, and this qrmd reads up to {}; run the "
                                 "release that wrote it, or drain the node and remove the file",
                                 version, format_version),
                     false};
  }
  if (!ours && single_value(prepare("SELECT count(*) FROM sqlite_schema")) != "0") {
    throw StoreError{"it is not a qrmd ledger", true};
  }
  if (ours) read_rows(opened);
  if (commits_ < witnessed) {
    throw StoreError{fmt::format("its last {} changes are missing", witnessed - commits_), true};
  }
  execute(database_, "PRAGMA journal_mode = WAL");
  if (!ours) {
    execute(database_, fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
                                   "CREATE TABLE records (key TEXT PRIMARY KEY, body TEXT NOT NULL,"
                                   " checksum INTEGER NOT NULL) WITHOUT ROWID; COMMIT",
                                   application_id, format_version));
  }

  begin_ = prepare("BEGIN");
  put_ = prepare(
      "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET body = ?2, checksum = ?3");
  delete_ = prepare("DELETE FROM records WHERE key = ?1");
  commit_ = prepare("COMMIT");
}

void Store::read_rows(Opened& opened) {
  std::size_t bad_rows = 0;
  for (auto* rows = prepare("SELECT key, body, checksum FROM records"); step(rows);) {
    Row row{text_at(rows, 0), text_at(rows, 1)};
    if (checksum(row.key, *row.body) != sqlite3_column_int64(rows, 2)) {
      ++bad_rows;
    } else if (row.key == commits_key) {
      std::from_chars(row.body->data(), row.body->data() + row.body->size(), commits_);
    } else {
      opened.rows.push_back(std::move(row));
    }
  }
  if (bad_rows > 0) throw StoreError{fmt::format("{} records fail their checksum", bad_rows), true};
  if (const auto verdict = single_value(prepare("PRAGMA quick_check(1)")); verdict != "ok") {
    throw StoreError{quote(verdict), true};
  }
}

sqlite3_stmt* Store::prepare(const char* sql) {
  sqlite3_stmt* statement = nullptr;
  check(database_, sqlite3_prepare_v2(database_, sql, -1, &statement, nullptr));
  return statements_.emplace_back(statement);
}

Store::~Store() {
  for (auto* statement : statements_) sqlite3_finalize(statement);
  sqlite3_close(database_);
}

std::expected<void, std::string> Store::write(std::span<const Row> rows) {
  const auto write_row = [&](std::string_view key, const std::optional<std::string>& body) {
    auto* statement = body ? put_ : delete_;
    bind_text(statement, 1, key);
    if (body) {
      bind_text(statement, 2, *body);
      sqlite3_bind_int64(statement, 3, checksum(key, *body));
    }
    step(statement);
  };
  try {
    step(begin_);
    for (const auto& [key, body] : rows) write_row(key, body);
    write_row(commits_key, std::to_string(commits_ + 1));
    step(commit_);
    witness(witness_, ++commits_);
    return {};
  } catch (const StoreError& error) {
    return std::unexpected(error.what());
  }
}

std::expected<fs::path, std::string> Store::set_aside(const fs::path& file) {
  try {
    fs::path aside;
    for (int number = 1; aside.empty() || fs::exists(aside) || fs::exists(log_of(aside));
         ++number) {
      aside = fmt::format("{}.damaged-{}", file.string(), number);
    }
    if (fs::exists(file)) fs::rename(file, aside);
    if (fs::exists(log_of(file))) fs::rename(log_of(file), log_of(aside));
    fs::remove(witness_of(file));
    return aside;
  } catch (const fs::filesystem_error& error) {
    return std::unexpected(error.what());
  }
}

}  // namespace qrmd
