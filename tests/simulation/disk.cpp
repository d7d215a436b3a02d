#include "tests/simulation/disk.h"

#include <sqlite3.h>

#include <map>

namespace qrmd {
namespace {

using Operation = FaultyDisk::Operation;

// SQLite's callbacks carry no context.
std::function<bool(Operation)> fails_at;
sqlite3_vfs* real;
sqlite3_vfs faulty;
decltype(sqlite3_io_methods::xWrite) real_write;
std::map<const sqlite3_io_methods*, sqlite3_io_methods> faulty_methods;

int write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
  if (!fails_at(Operation::write)) return real_write(file, bytes, size, offset);
  real_write(file, bytes, size / 2, offset);
  return SQLITE_FULL;
}

int sync(sqlite3_file* /*file*/, int /*flags*/) {
  return fails_at(Operation::sync) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

int open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* granted) {
  const int code = real->xOpen(real, name, file, flags, granted);
  if (file->pMethods == nullptr) return code;
  real_write = file->pMethods->xWrite;
  auto& methods = faulty_methods.try_emplace(file->pMethods, *file->pMethods).first->second;
  methods.xWrite = write;
  methods.xSync = sync;
  file->pMethods = &methods;
  return code;
}

}  // namespace

FaultyDisk::FaultyDisk(std::function<bool(Operation)> fails) {
  fails_at = std::move(fails);
  real = sqlite3_vfs_find(nullptr);
  faulty = *real;
  faulty.zName = "faulty";
  faulty.xOpen = open;
  sqlite3_vfs_register(&faulty, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&faulty);
  sqlite3_vfs_register(real, 1);
}

}  // namespace qrmd
