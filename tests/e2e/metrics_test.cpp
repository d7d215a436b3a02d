#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int not_installed = 127;

std::string text_of(const std::filesystem::path& file) {
  return (std::ostringstream{} << std::ifstream{file}.rdbuf()).str();
}

// The first group of each match.
std::set<std::string> find_all(const std::string& text, const std::string& pattern) {
  const std::regex expression{pattern};
  return {std::sregex_token_iterator{text.begin(), text.end(), expression, 1}, {}};
}

class Metrics : public DaemonTest {
 protected:
  void SetUp() override {
    DaemonTest::SetUp();
    database = admit(TestPod{"db", "dedicated", 4, gib(2)}.bound());
    admit(TestPod{"web", "shared", 1.5});
    admit(TestPod{"job", "reclaimed", 2});
  }

  qrm::Assignment database;
};

TEST_F(Metrics, ShowCpusAndMemoryByNodeClassAndPool) {
  const auto on_its_node = [&](std::string_view name, std::string_view labels) {
    return metric(fmt::format(R"({}{{numa_node="{}"{}}})", name, database.mems, labels));
  };
  EXPECT_EQ(on_its_node("qrmd_numa_cpus", R"(,use="dedicated")"), 4);
  EXPECT_EQ(on_its_node("qrmd_granted_cpus", R"(,qos="dedicated")"), 4);
  EXPECT_EQ(on_its_node("qrmd_granted_memory_bytes", R"(,qos="dedicated")"), gib(2).value);
  EXPECT_EQ(on_its_node("qrmd_numa_memory_bytes", R"(,pages="ordinary",use="free")"), gib(6).value);
  EXPECT_EQ(on_its_node("qrmd_headroom_cpus", ""), 0);
  EXPECT_EQ(metric(R"(qrmd_numa_cpus{numa_node="0",use="reserved"})"), 2);
  EXPECT_EQ(metric(R"(qrmd_granted_cpus{numa_node="any",qos="shared"})"), 1.5);
  EXPECT_EQ(metric(R"(qrmd_pool_cpus{pool="share",numa_node="any"})"), 10);
  EXPECT_EQ(metric(R"(qrmd_pods{qos="reclaimed"})"), 1);
}

TEST_F(Metrics, CountRefusalsAndCalls) {
  EXPECT_FALSE(kubelet->admit(TestPod{"giant", "shared", 15}));
  EXPECT_FALSE(kubelet->admit(TestPod{"odd", "golden", 1}));
  EXPECT_EQ(metric(R"(qrmd_refusals_total{reason="cpu"})"), 1);
  EXPECT_EQ(metric(R"(qrmd_refusals_total{reason="invalid"})"), 1);
  EXPECT_EQ(metric(R"(qrmd_actor_restarts_total{actor="ledger"})"), 0);
  EXPECT_TRUE(eventually([&] {
    return metric(R"(qrmd_rpc_duration_seconds_count{door="qrm-cpu",method="Allocate"})") == 3;
  }));
}

TEST_F(Metrics, CountGrantsThatARestartCouldNotKeep) {
  flags["--reserved-cpus"] = database.cpus.list();
  start();
  EXPECT_GE(metric("qrmd_grants_dropped_at_start"), 1);
}

TEST_F(Metrics, APodsSeriesGoWithIt) {
  EXPECT_EQ(metric(fmt::format(R"(qrmd_container_cpus{{namespace="default",pod="db",uid="db",)"
                               R"(container="main",qos="dedicated",cpus="{}"}})",
                               database.cpus)),
            4);
  must(kubelet->remove({"db"}));
  EXPECT_THAT(get("/metrics").body, Not(HasSubstr(R"("db")")));
}

TEST_F(Metrics, PassPromtoolWhateverPodsAreCalled) {
  admit(TestPod{"a\"} 1\n\x1b[2J\\", "shared", 1});
  const std::string page = get("/metrics").body;
  EXPECT_THAT(page, Not(HasSubstr("\x1b")));

  const auto file = daemon.folder() / "metrics";
  std::ofstream{file} << page;
  ChildProcess promtool{{"sh", "-c", R"(promtool check metrics <"$0")", file},
                        daemon.folder() / "promtool.log"};
  if (promtool.wait() == not_installed) GTEST_SKIP() << "promtool is not installed";
  EXPECT_EQ(promtool.wait(), 0);
  EXPECT_EQ(promtool.output(), "");
}

TEST_F(Metrics, AreScrapedByPrometheus) {
  const auto config = daemon.folder() / "prometheus.yaml";
  std::ofstream{config} << "scrape_configs: [{job_name: qrmd, scrape_interval: 1s, "
                        << "static_configs: [{targets: ['127.0.0.1:" << daemon.address().port
                        << "']}]}]\n";
  const HostPort address = free_address();
  ChildProcess prometheus{
      {"prometheus", "--config.file", config, "--storage.tsdb.path", daemon.folder() / "tsdb",
       "--web.listen-address", fmt::format("{}:{}", address.host, address.port)},
      daemon.folder() / "prometheus.log"};
  nlohmann::json series;
  ASSERT_TRUE(eventually([&] {
    const auto page = fetch(address, "/api/v1/query?query=sum(qrmd_container_cpus)by(pod)%3D%3D4");
    if (page && page->status == 200) series = nlohmann::json::parse(page->body)["data"]["result"];
    return !series.empty() || !prometheus.running();
  })) << prometheus.output();
  if (prometheus.stop(SIGKILL) == not_installed) GTEST_SKIP() << "Prometheus is not installed";
  ASSERT_EQ(series.size(), 1U) << prometheus.output();
  EXPECT_EQ(series[0]["metric"]["pod"], "db");
}

TEST_F(Metrics, HaveTheTypesAndLabelsThatTheManualGives) {
  const std::string manual = text_of(SOURCE_DIR "docs/metrics.md");
  const std::string page = get("/metrics").body;
  for (const auto& name : find_all(page, R"(# TYPE (\w+))")) {
    const auto type = *find_all(page, "# TYPE " + name + R"( (\w+))").begin();
    const auto documented = find_all(manual, fmt::format(R"(\| `{}` \| {} \|([^|]*))", name, type));
    ASSERT_EQ(documented.size(), 1U)
        << "docs/metrics.md needs a row for the " << type << " " << name;
    for (const auto& labels : find_all(page, "\n" + name + R"((?:_count)?(\{.*\}| ))")) {
      EXPECT_EQ(find_all(labels, R"((\w+)=")"), find_all(*documented.begin(), R"(`(\w+)`)"))
          << name;
    }
  }
}

TEST(MetricsManual, ListsExactlyTheMetricsInTheSource) {
  std::set<std::string> in_source;
  for (const auto* folder : {SOURCE_DIR "metrics", SOURCE_DIR "reactors", SOURCE_DIR "host"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator{folder}) {
      if (file.path().extension() != ".cpp") continue;
      in_source.merge(find_all(text_of(file), R"re("(qrmd_\w+)")re"));
    }
  }
  EXPECT_EQ(find_all(text_of(SOURCE_DIR "docs/metrics.md"), R"(\n\| `(qrmd_\w+)`)"), in_source);
}

}  // namespace
}  // namespace qrmd
