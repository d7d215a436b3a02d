#include <gmock/gmock.h>
#include <sys/wait.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/scratch_folder.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr auto resource_spec = "scheduling.koordinator.sh/resource-spec";
constexpr auto resource_status = "scheduling.koordinator.sh/resource-status";
constexpr auto options = "qrmd.io/cpu-policy-options";

Json guaranteed_container(const std::string& name, double cpus) {
  return {{"name", name}, {"resources", {{"limits", {{"cpu", cpus}, {"memory", "64Mi"}}}}}};
}

Json guaranteed(const std::string& name, double cpus, const StringMap& annotations = {}) {
  return {{"kind", "Pod"},
          {"metadata", {{"name", name}, {"annotations", annotations}}},
          {"spec", {{"containers", {guaranteed_container("main", cpus)}}}}};
}

Json koordinator(const std::string& name, const std::string& qos, double cpus,
                 const StringMap& annotations = {}) {
  Json pod = guaranteed(name, cpus, annotations);
  pod["metadata"]["labels"]["koordinator.sh/qosClass"] = qos;
  if (qos == "SYSTEM") pod["metadata"]["namespace"] = "kube-system";
  if (qos == "BE") {
    pod["spec"]["containers"][0]["resources"]["limits"] = {
        {"kubernetes.io/batch-cpu", cpus * 1000}};
  }
  return pod;
}

Json deleted(const std::string& name) {
  return {{"kind", "Pod"},
          {"metadata", {{"name", name}, {"deletionTimestamp", "2030-01-01T00:00:00Z"}}}};
}

StringMap on_node(int node, const std::string& resource) {
  const Json entry{{"node", node}, {"resources", {{resource, "1"}}}};
  return {{resource_status, Json{{"numaNodeResources", {entry}}}.dump()}};
}

class Simulate : public testing::Test {
 protected:
  // Returns the exit status. The input is on standard input.
  int run(const std::string& arguments, const std::string& input) {
    std::ofstream{folder.path() / "config"} << config;
    std::ofstream{folder.path() / "in"} << input;
    const auto command = fmt::format(
        "./qrmd simulate --topology '{1}' --config {0}/config {2} <{0}/in >{0}/out 2>{0}/err",
        folder.path().string(), topology, arguments);
    const int status = std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe): one thread.
    return WEXITSTATUS(status);
  }

  std::string text_of(const char* file) const {
    return (std::ostringstream{} << std::ifstream{folder.path() / file}.rdbuf()).str();
  }

  static std::string documents(const std::vector<Json>& pods) {
    std::string text;
    for (const auto& pod : pods) text += "---\n" + pod.dump() + "\n";
    return text;
  }

  void plan(const std::vector<Json>& pods) {
    if (run("-o json -", documents(pods)) != 0) throw std::runtime_error(text_of("err"));
    result = Json::parse(text_of("out"));
  }

  // Each as "pod: reason".
  std::vector<std::string> refusals() const {
    std::vector<std::string> found;
    for (const auto& step : result.at("steps")) {
      if (step.at("admitted") == true) continue;
      found.push_back(step.value("pod", "") + ": " + step.value("reason", ""));
    }
    return found;
  }

  const Json& pod(const std::string& name) const {
    for (const auto& pod : result.at("pods")) {
      if (pod.at("name") == name) return pod;
    }
    throw std::runtime_error("no pod " + name + " in " + result.dump());
  }
  CpuSet cpus(const std::string& name, std::size_t container = 0) const {
    return cpu_list(pod(name).at("containers").at(container).value("cpus", ""));
  }
  NodeSet mems(const std::string& name) const {
    return node_list(pod(name).at("containers").at(0).value("mems", ""));
  }
  Topology machine() const { return must(Topology::load(topology)); }

  ScratchFolder folder;
  std::string topology = sixteen_cpus;
  std::string config;
  Json result;
};

TEST_F(Simulate, AdmitsResizesAndRemovesInOrder) {
  plan({guaranteed("db", 2)});
  const CpuSet first = cpus("db");
  plan({guaranteed("db", 2), guaranteed("old", 4), guaranteed("huge", 99), guaranteed("db", 4),
        guaranteed("web", 0.5), deleted("old")});
  EXPECT_EQ(result["steps"].size(), 6);
  EXPECT_EQ(result["steps"][3]["action"], "resize");
  EXPECT_THAT(refusals(), ElementsAre(AllOf(HasSubstr("huge: "), HasSubstr("99"))));
  EXPECT_EQ(result["pods"].size(), 2);
  EXPECT_EQ(cpus("db"), machine().cpus_of(mems("db")));
  EXPECT_TRUE(cpus("db").contains(first));
  EXPECT_EQ(cpus("web"), machine().cpus() - cpus("db"));
}

TEST_F(Simulate, AnInitContainerLeavesWhatTheAppDoesNotReuse) {
  Json app = guaranteed("app", 2);
  app["spec"]["initContainers"] = {guaranteed_container("fetch", 4),
                                   guaranteed_container("proxy", 1)};
  app["spec"]["initContainers"][1]["restartPolicy"] = "Always";
  plan({app, guaranteed("web", 0.5)});
  const CpuSet fetch = cpu_list(pod("app").at("initContainers").at(0).value("cpus", ""));
  const CpuSet running = cpus("app", 0) | cpus("app", 1);
  EXPECT_EQ(fetch.size(), 4);
  EXPECT_EQ(running.size(), 3);
  EXPECT_TRUE(fetch.contains(running));
  EXPECT_EQ(cpus("web"), machine().cpus() - running);
}

TEST_F(Simulate, APodOverridesTheNodesPolicyOptions) {
  topology = sixty_four_cpus;
  config = "cpu.policyOptions: full-pcpus-only";
  plan({guaranteed("odd", 3), guaranteed("allowed", 3, {{options, "full-pcpus-only=false"}}),
        guaranteed("spread", 4, {{options, "full-pcpus-only=false,distribute-cpus-across-cores"}}),
        guaranteed("even", 20, {{options, "distribute-cpus-across-numa"}})});
  EXPECT_THAT(refusals(), ElementsAre(HasSubstr("odd: ")));
  EXPECT_EQ(cpus("allowed").size(), 3);
  EXPECT_EQ(machine().cores_of(cpus("spread")).size(), 8);
  EXPECT_EQ(mems("even").size(), 2);
  EXPECT_EQ(cpus("even").overlap(machine().cpus_of({mems("even").front()})), 10);
}

TEST_F(Simulate, APodOverridesTheNodesTopologyPolicy) {
  config = "numa.topologyPolicy: single-numa-node";
  plan({guaranteed("wide", 6),
        guaranteed("allowed", 6, {{"qrmd.io/topology-policy", "restricted"}})});
  EXPECT_THAT(refusals(), ElementsAre(AllOf(HasSubstr("wide: "), HasSubstr("single-numa-node"))));
  EXPECT_EQ(mems("allowed").size(), 2);
}

TEST_F(Simulate, AClaimedL3IsNamedAndClosedToAll) {
  topology = sixty_four_cpus;
  const StringMap one_domain{{"qrmd.io/l3-domains", "1"}};
  plan({guaranteed("small", 2, one_domain), guaranteed("cache", 8, one_domain),
        guaranteed("web", 0.5), koordinator("batch", "BE", 1)});
  EXPECT_THAT(refusals(), ElementsAre(AllOf(HasSubstr("small: "), HasSubstr("8"))));
  EXPECT_EQ(cpus("cache"), machine().cache(cpus("cache").front()));
  EXPECT_EQ(pod("cache").at("l3Domains").at(0).at("cpus"), cpus("cache").list());
  EXPECT_FALSE(cpus("cache").meets(cpus("web") | cpus("batch")));
}

TEST_F(Simulate, KoordinatorClassesShareTheMachine) {
  config = "cpu.system: 0,8";
  plan({koordinator("lse", "LSE", 2, {{resource_status, R"({"cpuset":"2,10"})"}}),
        koordinator("lsr", "LSR", 2, {{resource_status, R"({"cpuset":"4-5"})"}}),
        koordinator("thief", "LSR", 2, {{resource_status, R"({"cpuset":"5-6"})"}}),
        koordinator("fraction", "LSR", 1.5), koordinator("ls", "LS", 2), koordinator("be", "BE", 1),
        koordinator("agent", "SYSTEM", 1)});
  EXPECT_THAT(refusals(), ElementsAre(HasSubstr("thief: "), HasSubstr("fraction: ")));
  EXPECT_EQ(cpus("lse"), cpu_list("2,10"));
  EXPECT_EQ(cpus("lsr"), cpu_list("4-5"));
  EXPECT_EQ(cpus("ls"), cpu_list("1,3,6-7,9,11-15"));
  EXPECT_EQ(cpus("be"), cpus("ls") | cpus("lsr"));
  EXPECT_EQ(cpus("agent"), cpu_list("0,8"));
}

TEST_F(Simulate, OnlyNumaCpuConfinesAKoordinatorPod) {
  config = "cpu.system: 0,8";
  const std::vector pods = {koordinator("ls-cpu", "LS", 1, on_node(1, "cpu")),
                            koordinator("ls-memory", "LS", 1, on_node(1, "memory")),
                            koordinator("system-cpu", "SYSTEM", 1, on_node(2, "cpu")),
                            koordinator("system-memory", "SYSTEM", 1, on_node(2, "memory")),
                            koordinator("be", "BE", 1, on_node(3, "kubernetes.io/batch-cpu"))};
  plan(pods);
  EXPECT_EQ(cpus("ls-cpu"), cpu_list("2-3,10-11"));
  EXPECT_EQ(cpus("ls-memory"), cpu_list("1-7,9-15"));
  EXPECT_EQ(cpus("system-cpu"), cpu_list("4-5,12-13"));
  EXPECT_EQ(cpus("system-memory"), cpu_list("0,8"));
  EXPECT_EQ(cpus("be"), cpu_list("1-7,9-15"));

  config += "\nreclaimed.confineBestEffort: true";
  plan(pods);
  EXPECT_EQ(cpus("be"), cpu_list("6-7,14-15"));
}

TEST_F(Simulate, TwoOwnersForEachCpuFillTheNode) {
  topology = "pack:1 numa:1(memory=8GiB) core:16 pu:2";
  config = "cpu: {maxRefCount: 2}";
  const StringMap spread{{resource_spec, R"({"preferredCPUBindPolicy":"SpreadByPCPUs"})"}};
  plan({koordinator("a", "LSR", 16, spread), koordinator("b", "LSR", 16),
        koordinator("c", "LSR", 16, spread), koordinator("d", "LSR", 16),
        koordinator("e", "LSR", 1)});
  EXPECT_THAT(refusals(), ElementsAre(HasSubstr("e: ")));
  EXPECT_EQ(cpus("a"), cpu_list("0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30"));
  EXPECT_EQ(cpus("b"), cpu_list("0-15"));
  EXPECT_EQ(cpus("c"), machine().cpus() - cpus("a"));
  EXPECT_EQ(cpus("d"), cpu_list("16-31"));
}

TEST_F(Simulate, ABadAnnotationIsARefusalAndABadFileAnError) {
  plan({guaranteed("typo", 1, {{"qrmd.io/l3-domain", "1"}})});
  EXPECT_THAT(refusals(), ElementsAre(HasSubstr("the nearest is qrmd.io/l3-domains")));

  EXPECT_EQ(run("-", documents({guaranteed("fine", 1), guaranteed("bad", -1)})), 2);
  EXPECT_THAT(text_of("err"), HasSubstr("standard input:4: "));
  EXPECT_THAT(text_of("out"), IsEmpty());
  EXPECT_EQ(run("absent.yaml", ""), 2);
  EXPECT_THAT(text_of("err"), HasSubstr("absent.yaml: No such file"));
  EXPECT_EQ(run("--reserved-cpus 99 -", ""), 2);

  EXPECT_EQ(run("-o json -", "kind: ConfigMap"), 0);
  EXPECT_THAT(text_of("err"), HasSubstr("skipped the kind \"ConfigMap\""));
  EXPECT_EQ(Json::parse(text_of("out")), Json::parse(R"({"steps":[],"pods":[]})"));
}

TEST_F(Simulate, SaysThatDraClaimsAreNotPlanned) {
  Json isolated = guaranteed("isolated", 2);
  isolated["spec"]["resourceClaims"] = Json::parse(R"([{"name":"l3","resourceClaimName":"l3"}])");
  plan({guaranteed("db", 2), isolated});
  EXPECT_THAT(text_of("err"),
              testing::StartsWith(
                  "qrmd: standard input:4: planned default/isolated without its DRA claims"));
}

TEST_F(Simulate, TheMapOfALargeMachineFitsEightyColumns) {
  std::vector<Json> pods = {guaranteed(std::string(60, 'n'), 0.5)};
  for (int pod = 0; pod < 60; ++pod) {
    pods.push_back(
        guaranteed(fmt::format("pod-{}", pod), 3, {{options, "distribute-cpus-across-cores"}}));
  }
  for (const auto* machine :
       {large_machine, "pack:2 numa:1(memory=96GiB) l3:1 core:96 pu:2(indexes=192*2:1*192)"}) {
    topology = machine;
    ASSERT_EQ(run("-", documents(pods)), 0) << text_of("err");
    EXPECT_THAT(text_of("out"), HasSubstr("61 done, 0 refused"));
    std::istringstream lines{text_of("out")};
    for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 80) << line;
  }
}

TEST_F(Simulate, TheManualShowsWhatItPrints) {
  std::ostringstream page;
  page << std::ifstream{SOURCE_DIR "/docs/simulate.md"}.rdbuf();
  const std::string manual = page.str();
  const auto block = [&](const std::string& language) {
    const auto start = manual.find('\n', manual.find("```" + language)) + 1;
    return manual.substr(start, manual.find("```", start) - start);
  };
  topology = "pack:2 numa:1(memory=32GiB) l3:2 core:4 pu:2";
  ASSERT_THAT(block("sh"), HasSubstr(topology));
  ASSERT_EQ(run("--reserved-cpus 0-1 -", block("yaml")), 0) << text_of("err");
  EXPECT_EQ(text_of("out"), block("text"));
}

}  // namespace
}  // namespace qrmd
