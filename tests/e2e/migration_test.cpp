#include <fstream>
#include <nlohmann/json.hpp>

#include "metrics/kernel_file.h"
#include "tests/support/commands.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::HasSubstr;

// Node 0 has CPUs 0-3 and 8-11, and node 1 the rest.
class Migration : public DaemonTest {
 protected:
  Migration() {
    flags["--topology"] = "numa:2(memory=8GiB) core:4 pu:2(indexes=2*8:1*2)";
    flags["--migrate-from"] = folder;
    fs::create_directory(folder);
  }
  void SetUp() override {}

  void write(const std::string& name, const std::string& text) {
    std::ofstream{folder / name} << text;
  }

  // Notes a container as Katalyst would. The pod's UID is its name.
  void note(const std::string& pod, const std::string& container, const std::string& level,
            const Json& annotations, double request, const std::string& cpus, Bytes bytes,
            const std::string& mems) {
    Json entry{{"pod_namespace", "default"},
               {"pod_name", pod},
               {"container_type", container == "main" ? "MAIN" : "SIDECAR"},
               {"labels", nullptr},
               {"annotations", annotations},
               {"qosLevel", level + "_cores"}};
    Json& cpu = cpu_file["pod_entries"][pod][container] = entry;
    cpu.update({{"request_quantity", request}, {"original_allocation_result", cpus}});
    entry.update({{"aggregated_quantity", bytes.value}, {"numa_allocation_result", mems}});
    if (annotations.contains("numa_binding") && level != "reclaimed" && container == "main") {
      entry["topology_aware_allocations"][mems] = bytes.value;
    }
    memory_file["pod_resource_entries"]["memory"][pod][container] = entry;
    write("cpu_plugin_state", cpu_file.dump());
    write("memory_plugin_state", memory_file.dump());
  }

  // What a start that must fail says.
  std::string complaint() {
    EXPECT_ANY_THROW(start());
    EXPECT_EQ(daemon.process().wait(), 2);
    const std::string log = daemon.process().output();
    return log.substr(log.rfind("[error]"));
  }

  const fs::path folder = daemon.folder() / "old";
  const Json bound{{"numa_binding", "true"}};
  Json cpu_file = Json::parse(
      R"({"policyName": "dynamic", "pod_entries": {"reserve": {"": {"allocation_result": "0,8"}}}})");
  Json memory_file{{"policyName", "dynamic"}};
};

TEST_F(Migration, KeepsKatalystsPodsWhereTheyAreWhenTheKubeletAsksAgain) {
  note("db", "main", "dedicated", bound, 3, "1,3,10", gib(2), "0");
  note("db", "proxy", "dedicated", bound, 1, "1,3,10", {}, "0");
  note("api", "main", "shared", {{"numa_binding", "true"}, {"numa_hint", "1"}}, 1, "4", gib(1),
       "1");
  note("job", "main", "reclaimed", {{"numa_binding", "true"}, {"numa_hint", "0"}}, 2, "2", gib(1),
       "0");
  note("web", "main", "shared", nullptr, 0.5, "nil", gib(1), "0-1");
  const auto text = read_kernel_file(folder / "cpu_plugin_state");
  start();

  EXPECT_EQ(now("db").cpus, cpu_list("1,3,10"));
  EXPECT_EQ(node().at({"db"}).at("proxy").cpus, cpu_list("1,3,10"));
  EXPECT_EQ(now("api").cpus, cpu_list("4-7,12-15"));
  EXPECT_EQ(now("api").mems.list(), "1");
  EXPECT_EQ(now("job").mems.list(), "0");
  EXPECT_EQ(now("web").cpus, cpu_list("2,9,11"));
  EXPECT_EQ(metric(R"(qrmd_granted_memory_bytes{numa_node="0",qos="dedicated"})"), gib(2).value);

  const auto before = node();
  admit(TestPod{"db", "dedicated", 3, gib(2)}.bound().with({"proxy", Role::sidecar}, 1, mib(64)));
  admit(TestPod{"api", "shared", 1}.bound());
  EXPECT_EQ(node(), before);
  EXPECT_EQ(read_kernel_file(folder / "cpu_plugin_state"), text);
}

TEST_F(Migration, KeepsAnExclusivePodsWholeNode) {
  note("big", "main", "dedicated", {{"numa_binding", "true"}, {"numa_exclusive", "true"}}, 2,
       "4-7,12-15", gib(8), "1");
  flags["--reserved-memory"] = "2Gi";
  start();
  EXPECT_EQ(now("big").cpus, cpu_list("4-7,12-15"));
  EXPECT_EQ(admit(TestPod{"web", "shared", 1}).mems.list(), "0");
}

TEST_F(Migration, HappensOnceEvenIfTheLedgerEmpties) {
  note("db", "main", "dedicated", bound, 2, "1,9", gib(1), "0");
  start();
  must(kubelet->remove({"db"}));
  start();
  EXPECT_TRUE(node().empty());
  EXPECT_THAT(daemon.process().output(), HasSubstr("the ledger has been used"));
}

TEST_F(Migration, NamesAPodThatCannotBeKeptAndCanBeTriedAgain) {
  note("db", "main", "dedicated", bound, 2, "1,9", gib(1), "0");
  note("web", "main", "shared", nullptr, 1, "2", gib(1), "1");
  flags["--reserved-cpus"] = "0-1";
  EXPECT_THAT(complaint(),
              HasSubstr(R"(pod "default/db": the cpu grant of the pod is dropped: CPUs 1)"));
  flags["--reserved-cpus"] = "0";
  start();
  EXPECT_EQ(node().size(), 2U);
}

TEST_F(Migration, KeepsTheKubeletsPinsAndLearnsNamesFromADoor) {
  write("cpu_manager_state", R"({"policyName": "static", "defaultCpuSet": "0-3,7-11,14-15",
    "entries": {"db": {"setup": "4-5,12-13", "main": "4,6,12"}}, "checksum": 1})");
  write("memory_manager_state", R"({"policyName": "Static", "entries": {
    "db": {"setup": [{"numaAffinity": [0, 1], "type": "memory", "size": 10737418240}],
           "main": [{"numaAffinity": [1], "type": "memory", "size": 1073741824}]},
    "web": {"main": [{"numaAffinity": [0], "type": "memory", "size": 1024}]}}})");
  start();
  EXPECT_EQ(now("db").cpus, cpu_list("4,6,12"));
  EXPECT_EQ(now("db").mems.list(), "1");
  EXPECT_EQ(admit(TestPod{"other", "shared", 1}).cpus, cpu_list("1-3,7,9-11,14-15"));
  EXPECT_THAT(daemon.process().output(), HasSubstr(R"(pod "web" shares its CPUs)"));

  EXPECT_EQ(admit(TestPod{"db", "dedicated", 3}).cpus, cpu_list("4,6,12"));
  EXPECT_THAT(get("/metrics").body, HasSubstr(R"(namespace="default",pod="db")"));
}

TEST_F(Migration, IsNotSpentWhileTheKubeletIsStillStaticAndDoctorRehearsesIt) {
  const auto doctor = [&] {
    auto command = daemon.command(flag_words());
    command[1] = "doctor";
    return run_program(command).output;
  };
  EXPECT_THAT(doctor(), testing::ContainsRegex("failed +migration"));
  write("cpu_manager_state", R"({"policyName": "static", "defaultCpuSet": "0-3,5-15",
    "entries": {"uid-1": {"main": "4"}}})");
  EXPECT_THAT(doctor(), HasSubstr("1 pod can be taken over"));

  auto too_early = flag_words();
  too_early.insert(too_early.end(),
                   {"--mode", "nri", "--nri-socket", folder / "nri.sock", "--kubelet-dir", folder});
  daemon.start(too_early).value();
  start();
  EXPECT_EQ(now("uid-1").cpus, cpu_list("4"));
  EXPECT_THAT(run_program({"./qrmd", "status", "--state-dir", daemon.state_dir()}).output,
              HasSubstr("a  uid-1"));
  EXPECT_THAT(run_program({"./qrmd", "explain", "uid-1", "--state-dir", daemon.state_dir()}).output,
              testing::AllOf(HasSubstr("Pod:    uid-1\n"), testing::Not(HasSubstr("picked"))));
}

TEST_F(Migration, StopsAtBadOrAmbiguousFiles) {
  EXPECT_THAT(complaint(), HasSubstr("there is no cpu_plugin_state"));
  const auto pinning = [](const std::string& entries) {
    return R"({"policyName": "static", "defaultCpuSet": "0", "entries": )" + entries + "}";
  };
  for (const auto& [text, why] : std::vector<std::pair<std::string, std::string>>{
           {"", "cpu_manager_state\": it is cut short"},
           {std::string(100'000, '['), "nests deeper than 16"},
           {pinning(R"({"a": {"c": "1"}, "a": {"c": "2"}})"), R"(the key "a" comes twice)"},
           {pinning(R"({"a": {"c": 1}})"), R"("a": "c": type must be string)"},
           {pinning(R"({"a": {"c": "64"}})"), R"(pod "a": it has CPUs 64, which this machine)"},
           {pinning(R"({"a": {"c": "0-1"}})"), "are not its own"},
           {pinning(R"({"a": {"c": "1-2"}, "b": {"c": "2"}})"), "CPUs 2 have too many owners"}}) {
    write("cpu_manager_state", text);
    EXPECT_THAT(complaint(), HasSubstr(why));
  }
  note("db", "main", "dedicated", bound, 2, "1,9", gib(1), "0");
  EXPECT_THAT(complaint(), HasSubstr("both Katalyst's files and the kubelet's"));
  write("cpu_plugin_state", R"({"policyName": "native"})");
  EXPECT_THAT(complaint(), HasSubstr(R"(its policy is "native")"));
  fs::resize_file(folder / "cpu_plugin_state", 1UL << 30);
  EXPECT_THAT(complaint(), HasSubstr("larger than 32 MiB"));
}

}  // namespace
}  // namespace qrmd
