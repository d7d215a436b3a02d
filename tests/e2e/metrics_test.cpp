#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "metrics/kernel_file.h"
#include "reactors/kubernetes/client.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int not_installed = 127;

std::string text_of(const std::filesystem::path& file) { return read_kernel_file(file).value(); }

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

// Runs a query of the dashboard with its variables filled in.
nlohmann::json query(const HostPort& prometheus, std::string expression) {
  expression = std::regex_replace(expression, std::regex{R"(\$instance)"}, ".*");
  expression = std::regex_replace(expression, std::regex{R"(\$__rate_interval)"}, "1m");
  const auto page = fetch(prometheus, "/api/v1/query?query=" + escaped(expression));
  const bool answered = page && page->body.starts_with("{");
  return answered ? nlohmann::json::parse(page->body) : nlohmann::json{};
}

std::set<std::string> metrics_named_in(const std::string& text) {
  return find_all(text, R"((qrmd_\w+?)(?:_bucket)?\b)");
}

void check_panel(const HostPort& prometheus, const nlohmann::json& target,
                 const std::string& page) {
  const std::string expression = target.at("expr");
  SCOPED_TRACE(expression);
  auto answer = query(prometheus, expression);
  ASSERT_EQ(answer["status"], "success") << answer;
  const auto served = [&](const std::string& name) { return page.contains("\n" + name); };
  if (expression.ends_with("> 0") || !std::ranges::all_of(metrics_named_in(expression), served)) {
    return;
  }
  ASSERT_FALSE(answer["data"]["result"].empty());
  for (const auto& label : find_all(target.value("legendFormat", ""), R"(\{\{(\w+)\}\})")) {
    EXPECT_TRUE(answer["data"]["result"][0]["metric"].contains(label)) << label;
  }
}

TEST_F(Metrics, AreScrapedByPrometheusAndFillTheDashboard) {
  const auto config = daemon.folder() / "prometheus.yaml";
  std::ofstream{config} << "scrape_configs: [{job_name: qrmd, scrape_interval: 1s, "
                        << "static_configs: [{targets: ['127.0.0.1:" << daemon.address().port
                        << "']}]}]\n";
  const HostPort address = free_address();
  ChildProcess prometheus{{"prometheus", "--config.file", config, "--storage.tsdb.path",
                           daemon.folder() / "tsdb", "--web.listen-address", to_string(address)},
                          daemon.folder() / "prometheus.log"};
  // A rate needs two scrapes.
  ASSERT_TRUE(eventually([&] {
    return !query(address, "rate(qrmd_refusals_total[1m])")["data"]["result"].empty() ||
           !prometheus.running();
  })) << prometheus.output();
  if (!prometheus.running() && prometheus.wait() == not_installed) {
    GTEST_SKIP() << "Prometheus is not installed";
  }
  auto series = query(address, "sum by (pod) (qrmd_container_cpus) == 4")["data"]["result"];
  ASSERT_EQ(series.size(), 1U) << prometheus.output();
  EXPECT_EQ(series[0]["metric"]["pod"], "db");

  const std::string page = get("/metrics").body;
  auto dashboard = nlohmann::json::parse(text_of(SOURCE_DIR "deploy/monitoring/dashboard.json"));
  ASSERT_FALSE(dashboard["panels"].empty());
  for (auto& panel : dashboard["panels"]) {
    for (const auto& target : panel["targets"]) check_panel(address, target, page);
  }
}

TEST(Monitoring, NamesOnlyMetricsThatExist) {
  const auto known = find_all(text_of(SOURCE_DIR "docs/metrics.md"), R"(\n\| `(qrmd_\w+)`)");
  for (const std::string file : {"dashboard.json", "alerts.yaml"}) {
    const auto named = metrics_named_in(text_of(SOURCE_DIR "deploy/monitoring/" + file));
    EXPECT_FALSE(named.empty());
    for (const auto& name : named) EXPECT_TRUE(known.contains(name)) << file << ": " << name;
  }
}

TEST(Monitoring, EachAlertIsInTheManualAndFiresWhenItShould) {
  const auto alerts =
      find_all(text_of(SOURCE_DIR "deploy/monitoring/alerts.yaml"), R"(alert: (\w+))");
  EXPECT_EQ(find_all(text_of(SOURCE_DIR "docs/metrics.md"), R"(\| `(Qrmd\w+)`)"), alerts);
  const std::string cases = SOURCE_DIR "tests/e2e/alerts_test.yaml";
  EXPECT_EQ(find_all(text_of(cases), R"re(alertname="(\w+)")re"), alerts);

  const ScratchFolder folder;
  ChildProcess promtool{{"promtool", "test", "rules", cases}, folder.path() / "log"};
  if (promtool.wait() == not_installed) GTEST_SKIP() << "promtool is not installed";
  EXPECT_EQ(promtool.wait(), 0) << promtool.output();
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
      if (file.path().extension() != ".cpp" && file.path().extension() != ".h") continue;
      in_source.merge(find_all(text_of(file), R"re("(qrmd_\w+)")re"));
    }
  }
  EXPECT_EQ(find_all(text_of(SOURCE_DIR "docs/metrics.md"), R"(\n\| `(qrmd_\w+)`)"), in_source);
}

}  // namespace
}  // namespace qrmd
