#include "reactors/cgroups/write_log.h"

#include <gtest/gtest.h>

#include <array>
#include <fstream>

#include "host/scratch_folder.h"

namespace qrmd {
namespace {

class Writes : public testing::Test {
 protected:
  bool untouched(const PodUid& uid) {
    log.catch_up();
    return log.untouched(uid);
  }
  static void write(const ScratchFolder& folder) {
    std::ofstream{folder.path() / "cpuset.cpus"} << "0-1";
  }

  const PodUid db{"db"};
  const PodUid web{"web"};
  ScratchFolder db_folder;
  ScratchFolder web_folder;
  WriteLog log;
};

TEST_F(Writes, MarkOnlyTheirOwnPodUntilItIsWatchedAgain) {
  log.watch(db, {db_folder.path()});
  log.watch(web, {web_folder.path()});
  EXPECT_TRUE(untouched(db));
  write(db_folder);
  EXPECT_FALSE(untouched(db));
  EXPECT_FALSE(untouched(db));
  EXPECT_TRUE(untouched(web));
  log.watch(db, {db_folder.path()});
  EXPECT_TRUE(untouched(db));
  write(db_folder);
  EXPECT_FALSE(untouched(db));
}

TEST_F(Writes, AreAssumedWhereTheyCannotBeSeen) {
  EXPECT_FALSE(untouched(db));
  log.watch(db, {db_folder.path(), db_folder.path() / "absent"});
  EXPECT_FALSE(untouched(db));
  log.watch(db, {db_folder.path()});
  log.forget(db);
  EXPECT_FALSE(untouched(db));
}

TEST_F(Writes, AreAssumedEverywhereOnceTheKernelHasDroppedSome) {
  int queue = 0;
  ASSERT_TRUE(std::ifstream{"/proc/sys/fs/inotify/max_queued_events"} >> queue);
  log.watch(db, {db_folder.path()});
  log.watch(web, {web_folder.path()});
  // The kernel merges equal events that follow each other.
  std::array files{std::ofstream{db_folder.path() / "a"}, std::ofstream{db_folder.path() / "b"}};
  for (int written = 0; written < queue; written += 2) {
    for (auto& file : files) file << 1 << std::flush;
  }
  EXPECT_FALSE(untouched(web));
}

}  // namespace
}  // namespace qrmd
