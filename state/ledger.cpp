#include "state/ledger.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <set>

#include "state/records.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<Store::Row>;

constexpr std::string_view pod_prefix = "pod/";
constexpr std::string_view claim_prefix = "claim/";

// The stored parts of a snapshot besides its pods and claims.
template <class Visit>
void for_each_part(Visit visit) {
  visit("pools", &Snapshot::pools);
  visit("departures", &Snapshot::departures);
  visit("advice", &Snapshot::advised);
  visit("tenure", &Snapshot::tenure);
}

void add_claim_rows(const ResourceClaims& before, const ResourceClaims& after, Rows& rows) {
  if (&before == &after) return;
  for (const auto& [uid, claim] : before) {
    if (!after.contains(uid)) rows.push_back({std::string{claim_prefix} + uid.text});
  }
  for (const auto& [uid, claim] : after) {
    const auto was = before.find(uid);
    if (was != before.end() && was->second == claim) continue;
    rows.push_back({std::string{claim_prefix} + uid.text, to_record(claim)});
  }
}

// The rows that turn the stored form of `before` into that of `after`.
Rows rows_between(const Snapshot& before, const Snapshot& after) {
  Rows rows;
  for (const auto& uid : std::set(after.touched().begin(), after.touched().end())) {
    const Pod* was = before.pods().find(uid);
    const Pod* now = after.pods().find(uid);
    if (was == now || (was != nullptr && now != nullptr && *was == *now)) continue;
    rows.push_back({std::string{pod_prefix} + uid.text});
    if (now != nullptr) rows.back().body = to_record(*now);
  }
  add_claim_rows(before.claims(), after.claims(), rows);
  for_each_part([&](const char* key, auto part) {
    if (before.*part != after.*part) rows.push_back({key, to_record(*(after.*part))});
  });
  return rows;
}

// A proposal with none of the stored parts of the snapshot.
Snapshot emptied(const Snapshot& snapshot) {
  Snapshot empty = snapshot.propose();
  snapshot.pods().for_each([&](const Pod& pod) { empty.erase(pod.intent.uid); });
  for (const auto& [uid, claim] : snapshot.claims()) empty.erase_claim(uid);
  for_each_part([&](const char* /*key*/, auto part) { empty.*part = {}; });
  return empty;
}

// Reads the rows into the snapshot, and says what is wrong if any cannot be read.
std::string read_rows(const Rows& rows, Snapshot& snapshot) {
  std::string damage;
  for (const auto& row : rows) {
    try {
      if (row.key.starts_with(pod_prefix)) snapshot.put(from_record<Pod>(*row.body));
      if (row.key.starts_with(claim_prefix)) {
        snapshot.put_claim(from_record<ResourceClaim>(*row.body));
      }
      for_each_part([&]<class Part>(const char* key, CopyOnWrite<Part> Snapshot::* part) {
        if (row.key == key) (snapshot.*part).edit() = from_record<Part>(*row.body);
      });
    } catch (const std::exception& error) {
      damage = fmt::format("record {} is unreadable: {}", quote(row.key), quote(error.what()));
    }
  }
  return damage;
}

// Starts a new file that holds just this snapshot, all of whose pods count as touched.
std::expected<std::unique_ptr<Store>, std::string> start_afresh(const fs::path& file,
                                                                const Snapshot& snapshot) {
  auto fresh = Store::open(file);
  if (!fresh) return failure(fresh);
  if (!fresh->store) return std::unexpected(fmt::format("{}: {}", file.string(), fresh->damage));
  const auto written = fresh->store->write(rows_between(emptied(snapshot), snapshot));
  if (!written) return failure(written);
  return std::move(fresh->store);
}

}  // namespace

std::expected<std::unique_ptr<Ledger>, std::string> Ledger::open(
    const fs::path& folder, std::shared_ptr<const Machine> machine) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) {
    return std::unexpected(
        fmt::format("cannot use the state folder {}: {}", folder.string(), error.message()));
  }
  // SQLite would open a file that it cannot write, and fail later with a misleading cause.
  const bool writable = faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0;
  Descriptor lock{writable ? ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1};
  if (!lock) return system_failure("cannot use the state folder {}", folder.string());
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return std::unexpected(
        fmt::format("another qrmd is already using the state folder {}", folder.string()));
  }
  std::unique_ptr<Ledger> ledger{
      new Ledger{folder / "ledger.db", std::move(lock), std::move(machine)}};
  if (const auto loaded = ledger->load(); !loaded) return failure(loaded);
  return ledger;
}

Ledger::Ledger(fs::path file, Descriptor lock, std::shared_ptr<const Machine> machine)
    : file_(std::move(file)),
      lock_(std::move(lock)),
      current_(std::make_shared<Snapshot>(std::move(machine))) {}

SnapshotPtr Ledger::snapshot() const {
  const std::scoped_lock guard{mutex_};
  return current_;
}

void Ledger::publish(Snapshot snapshot) {
  snapshot.set_revision(current_->revision() + 1);
  SnapshotPtr next = std::make_shared<const Snapshot>(std::move(snapshot));
  const std::scoped_lock guard{mutex_};
  current_.swap(next);
}

std::expected<void, std::string> Ledger::load() {
  auto opened = Store::open(file_);
  if (!opened) return failure(opened);
  Snapshot stored = emptied(*current_);
  const std::string unreadable = read_rows(opened->rows, stored);
  if (const auto& damage = opened->damage.empty() ? unreadable : opened->damage; !damage.empty()) {
    opened->store.reset();
    const auto aside = Store::set_aside(file_);
    if (!aside) return failure(aside);
    spdlog::error("the ledger is damaged ({}), and is set aside as {}; {} pods in it were intact",
                  damage, aside->string(), stored.pods().size());
    auto fresh = start_afresh(file_, stored);
    if (!fresh) return failure(fresh);
    opened->store = std::move(*fresh);
  }
  store_ = std::move(opened->store);
  std::error_code ignored;
  for (const auto& file : {file_.string(), file_.string() + "-wal"}) {
    fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write, ignored);
  }

  if (!std::exchange(loaded_, true)) {
    publish(std::move(stored));
    return {};
  }
  // All that was acknowledged is in memory. The disk may differ by a write that was reported as
  // failed and landed after all, or by damage, and is put right.
  Snapshot acknowledged = stored;
  for (const auto& uid : stored.touched()) {
    const Pod* pod = current_->pods().find(uid);
    pod == nullptr ? acknowledged.erase(uid) : acknowledged.put(*pod);
  }
  for (const auto& [uid, claim] : stored.claims()) acknowledged.erase_claim(uid);
  for (const auto& [uid, claim] : current_->claims()) acknowledged.put_claim(claim);
  for_each_part([&](const char* /*key*/, auto part) { acknowledged.*part = (*current_).*part; });
  auto mended = store_->write(rows_between(stored, acknowledged));
  if (!mended) store_.reset();
  return mended;
}

Result<Ledger::Outcome> Ledger::commit(Snapshot proposal) {
  if (proposal.revision() != current_->revision()) return Outcome::outdated;
  const Rows rows = rows_between(*current_, proposal);
  if (rows.empty()) {
    const bool reconfigured = &proposal.machine() != &current_->machine();
    if (reconfigured || proposal.measured != current_->measured) publish(std::move(proposal));
    return Outcome::done;
  }
  auto written = store_ ? std::expected<void, std::string>{} : load();
  if (written) written = store_->write(rows);
  failing_ = !written;
  if (!written) {
    spdlog::error("cannot write the ledger: {}", written.error());
    if (store_) {
      store_.reset();
      (void)load();  // If this fails too, the next change tries again.
    }
    return refuse(Cause::storage, "the ledger cannot be written, so nothing has changed: {}",
                  written.error());
  }
  publish(std::move(proposal));
  return Outcome::done;
}

}  // namespace qrmd
