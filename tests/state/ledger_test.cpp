#include "state/ledger.h"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "host/scratch_folder.h"
#include "state/records.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

// While it lasts, the kernel refuses every write to a file.
class FullDisk {
 public:
  FullDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit none{0, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &none);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    (void)std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

std::string bytes_of(const fs::path& file) {
  std::ifstream in{file, std::ios::binary};
  return {std::istreambuf_iterator{in}, {}};
}

class Stored : public testing::Test {
 protected:
  std::expected<void, std::string> reopen() {
    ledger.reset();
    auto opened = Ledger::open(folder.path(), machine);
    if (!opened) return failure(opened);
    ledger = std::move(*opened);
    return {};
  }

  Result<Ledger::Outcome> add(const std::string& name) {
    Snapshot proposal = ledger->snapshot()->propose();
    proposal.put({.intent = {.uid = {name}}, .cpu = {{.request = whole_cpus(1)}}});
    return ledger->commit(std::move(proposal));
  }

  std::vector<std::string> uids() const {
    std::vector<std::string> found;
    ledger->snapshot()->pods().for_each(
        [&](const Pod& pod) { found.push_back(pod.intent.uid.text); });
    return found;
  }

  void tamper(const char* sql) {
    ledger.reset();
    sqlite3* database = nullptr;
    sqlite3_open(file.c_str(), &database);
    ASSERT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }

  ScratchFolder folder;
  fs::path file = folder.path() / "ledger.db";
  fs::path aside = folder.path() / "ledger.db.damaged-1";
  std::shared_ptr<const Machine> machine = make_machine(sixteen_cpus);
  std::unique_ptr<Ledger> ledger = must(Ledger::open(folder.path(), machine));
};

TEST_F(Stored, FolderTakesOneLedgerAtATime) {
  EXPECT_THAT(Ledger::open(folder.path(), machine).error(), HasSubstr("another qrmd"));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Stored, OutdatedProposalIsTurnedBack) {
  Snapshot late = ledger->snapshot()->propose();
  late.put({.intent = {.uid = {"late"}}});
  ASSERT_EQ(add("a"), Ledger::Outcome::done);
  EXPECT_EQ(ledger->commit(late), Ledger::Outcome::outdated);
  EXPECT_THAT(uids(), ElementsAre("a"));
}

TEST_F(Stored, RepeatedChangeIsNotWritten) {
  ASSERT_TRUE(add("a"));
  const auto before = ledger->snapshot();
  const FullDisk full;
  EXPECT_EQ(add("a"), Ledger::Outcome::done);
  EXPECT_EQ(ledger->snapshot(), before);
}

TEST_F(Stored, FailedWriteChangesNothing) {
  ASSERT_TRUE(add("a"));
  const auto before = ledger->snapshot();
  const auto failed = [&] {
    const FullDisk full;
    return std::pair{add("b"), add("c")};
  }();
  EXPECT_EQ(failed.first.error().cause, Cause::storage);
  EXPECT_EQ(failed.second.error().cause, Cause::storage);
  EXPECT_TRUE(ledger->failing());
  EXPECT_EQ(ledger->snapshot(), before);

  ASSERT_TRUE(add("d"));
  EXPECT_FALSE(ledger->failing());
  ASSERT_TRUE(reopen());
  EXPECT_THAT(uids(), ElementsAre("a", "d"));
}

TEST_F(Stored, DistrustedFileIsWrittenAgainFromMemory) {
  ASSERT_TRUE(add("a"));
  ledger->distrust();
  fs::remove(file);
  ASSERT_TRUE(add("b"));
  ASSERT_TRUE(reopen());
  EXPECT_THAT(uids(), ElementsAre("a", "b"));
}

TEST_F(Stored, GarbledFileIsSetAsideUntouched) {
  ASSERT_TRUE(add("a"));
  ledger.reset();
  const std::string sound = bytes_of(file);
  int number = 0;
  for (const auto& garbled : {std::string(9000, 'x'), sound.substr(0, 5000),
                              sound.substr(0, 4096) + std::string(4096, '\xff')}) {
    std::ofstream{file, std::ios::binary} << garbled;
    ASSERT_TRUE(reopen());
    EXPECT_EQ(bytes_of(fmt::format("{}.damaged-{}", file.string(), ++number)), garbled);
    EXPECT_TRUE(add("b"));
    ledger.reset();
  }
}

TEST_F(Stored, LogOfAnEmptiedFileIsSetAsideToo) {
  ledger.reset();
  fs::resize_file(file, 0);
  std::ofstream{file.string() + "-wal"} << "the only trace";
  ASSERT_TRUE(reopen());
  EXPECT_EQ(bytes_of(aside.string() + "-wal"), "the only trace");
}

TEST_F(Stored, ChangesLostFromTheLogAreNoticed) {
  for (const auto* name : {"a", "b", "c", "d", "e"}) ASSERT_TRUE(add(name));
  const std::string sound = bytes_of(file.string() + "-wal");
  const auto flipped = [&](std::size_t at) { return std::string{sound}.replace(at, 4, "oops"); };
  for (const auto& log :
       {sound, flipped(20), flipped(20'000), sound.substr(0, 20'000), std::string{}}) {
    const ScratchFolder killed;
    fs::copy(folder.path(), killed.path());
    std::ofstream{killed.path() / "ledger.db-wal", std::ios::binary} << log;
    const auto pods = must(Ledger::open(killed.path(), machine))->snapshot()->pods().size();
    EXPECT_EQ(fs::exists(killed.path() / aside.filename()), log != sound);
    EXPECT_EQ(pods == 5, log == sound);
    if (log != sound) {
      EXPECT_EQ(bytes_of(killed.path() / "ledger.db.damaged-1-wal"), log);
    }
  }
}

TEST_F(Stored, EmptiedFileIsDamageButARemovedOneIsNot) {
  ASSERT_TRUE(add("a"));
  ledger.reset();
  fs::remove(file);
  ASSERT_TRUE(reopen() && add("b"));
  EXPECT_FALSE(fs::exists(aside));
  ledger.reset();
  fs::resize_file(file, 0);
  ASSERT_TRUE(reopen());
  EXPECT_TRUE(fs::exists(aside));
}

TEST_F(Stored, IntactRecordsOutliveADamagedOne) {
  for (const auto* name : {"a", "b", "c"}) ASSERT_TRUE(add(name));
  tamper("UPDATE records SET body = replace(body, '1000', '9000') WHERE key = 'pod/b'");
  for (int start = 0; start < 2; ++start) {
    ASSERT_TRUE(reopen());
    EXPECT_THAT(uids(), ElementsAre("a", "c"));
  }
  EXPECT_TRUE(fs::exists(aside));
}

TEST_F(Stored, LaterFormatIsRefusedAndLeftAlone) {
  tamper("PRAGMA user_version = 2");
  const std::string before = bytes_of(file);
  EXPECT_THAT(reopen().error(), HasSubstr("format version 2"));
  EXPECT_EQ(bytes_of(file), before);
}

// These texts are format version 1. Every later release must read them the same.
TEST(FormatOne, PodReadsAndWritesAsItAlwaysHas) {
  const Pages pages{{ordinary_pages, mib(1)}, {mib(2), mib(4)}};
  const Pod pod{.intent = {{"u"},
                           "ns",
                           "db",
                           {QosClass::dedicated, Binding::node, Ownership::container, "p", false,
                            node_list("1"), node_list("2"), 3, cpu_list("4"), 5, true, true,
                            CoreUse::whole_only, Strength::preferred, Strength::required,
                            Apart::core, TopologyPolicy::restricted, TopologyScope::pod},
                           {7, 1.5, {{"l", "v"}}, {{"e", "w"}}},
                           {MilliCpu{0}, pages}},
                .serial = 9,
                .admitted = Time{std::chrono::seconds{60}},
                .containers = {{"c", Role::sidecar, 1, {MilliCpu{500}}}},
                .cpu = {{"c", QosClass::dedicated, whole_cpus(2), node_list("0"), cpu_list("0-1"),
                         cpu_list("0")}},
                .memory = {{"c", QosClass::system, pages, node_list("0"), {{NumaId{0}, pages}}}},
                .memory_limits = {{"c", mib(1)}}};
  const std::string text =
      R"({"admitted":60,"containers":[{"index":1,"name":"c","requests":{"cpu":500},"role":"sideca)"
      R"(r"}],"cpu":[{"class":"dedicated","cpus":"0-1","nodes":"0","original":"0","owner":"c","re)"
      R"(quest":2000}],"intent":{"name":"db","namespace":"ns","rules":{"apart":"core","binding":")"
      R"(node","class":"dedicated","confinedTo":"1","coreUse":"whole-only","cpus":"4","evenNodes")"
      R"(:"preferred","fewestSockets":"required","l3Domains":5,"lendsCpus":true,"nodeCount":3,"no)"
      R"(des":"2","ownership":"container","pool":"p","sharesNode":false,"topologyPolicy":"restric)"
      R"(ted","topologyScope":"pod","wholeCpusOnly":true},"total":{"cpu":0,"memory":[[0,1048576],)"
      R"([2097152,4194304]]},"traits":{"enhancements":[["e","w"]],"labels":[["l","v"]],"priority")"
      R"(:7,"tolerance":1.5},"uid":"u"},"memory":[{"charges":[[0,[[0,1048576],[2097152,4194304]]])"
      R"(],"class":"system","nodes":"0","owner":"c","request":[[0,1048576],[2097152,4194304]]}],")"
      R"(memoryLimits":[["c",1048576]],"serial":9})";
  EXPECT_EQ(to_record(pod), text);
  EXPECT_TRUE(from_record<Pod>(text) == pod);
  const std::string waiting =
      R"({"containers":[{"claims":["x"],"hindrance":"h","standing":"waiting"}]})";
  EXPECT_EQ(to_record(from_record<Pod>(waiting)), waiting);
}

TEST(FormatOne, LeavesOutTheseDefaults) {
  const auto pod = from_record<Pod>(R"({"containers":[{}],"cpu":[{}],"memory":[{}]})");
  const Rules& rules = pod.rules();
  EXPECT_EQ(fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", rules.qos, rules.binding,
                        rules.ownership, rules.shares_node, rules.core_use, rules.even_nodes,
                        rules.apart, rules.topology_policy, rules.topology_scope,
                        pod.containers[0].role, pod.cpu[0].qos, pod.memory[0].qos),
            "shared none pod true packed off none best-effort container main shared shared");
}

TEST(FormatOne, NodeRecordsReadAndWriteAsTheyAlwaysHave) {
  const std::string pools =
      R"({"layout":{"lent":"3","moved":[[{"name":"c","pod":"u"},{"name":"i"}]],"overlaps":true,)"
      R"("reclaim":"2-3"},"shared":[[{"name":"share","node":0},)"
      R"({"advised":{"cpus":2,"requested":500},"cpus":"0-1"}]]})";
  EXPECT_EQ(to_record(from_record<Pools>(pools)), pools);
  const std::string figures = R"({"cpuHeadroom":[[1,500]],"memoryHeadroom":[]})";
  EXPECT_EQ(to_record(from_record<Figures>(figures)), figures);
  const std::string departures =
      R"([[2,{"exclusive":{"at":5,"name":"a","namespace":"n"},"other":{"at":6}}]])";
  EXPECT_EQ(to_record(from_record<ByNode<Departures>>(departures)), departures);
  const std::string tenure = R"({"since":60})";
  EXPECT_EQ(to_record(from_record<Tenure>(tenure)), tenure);
  const std::string claim =
      R"({"cpus":"0-1","name":"c","namespace":"n","pods":["u"],"shares":[{"among":"0-1","cpus":2,)"
      R"("device":"d","request":"r","shareId":"s","whole":true}],"uid":"x"})";
  EXPECT_EQ(to_record(from_record<ResourceClaim>(claim)), claim);
}

}  // namespace
}  // namespace qrmd
