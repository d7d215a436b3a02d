#include "host/config/config.h"

#include <gmock/gmock.h>

#include <fstream>

#include "host/config/keys.h"
#include "host/scratch_folder.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::expected<Config, std::string> load(const std::string& yaml, StringMap flags = {}) {
  const ScratchFolder folder;
  const auto file = folder.path() / "qrmd.yaml";
  std::ofstream{file} << yaml;
  return load_config({file, std::move(flags)});
}

TEST(Config, ReadsTheSameHoweverItIsWritten) {
  for (const auto* yaml : {
           "cpu:\n  maxRefCount: 2\n  reserved: 0-1,8\n  pinGuaranteed: false\n",
           "cpu.maxRefCount: '2'\ncpu: {reserved: [0, 1, 8], pinGuaranteed: \"False\"}\nnuma:\n",
           "\xEF\xBB\xBF---\r\nCPU:\r\n  max_ref_count: 2 # shared\r\n  reserved: 0-1, 8\r\n"
           "---\r\ncpu.pin-guaranteed: FALSE\r\n---\r\n",
           R"({"cpu":{"maxRefCount":2.0,"reserved":"0,1,8","pinGuaranteed":false,"system":null}})",
       }) {
    const Settings settings = must(load(yaml)).settings;
    EXPECT_EQ(settings.max_ref_count, 2) << yaml;
    EXPECT_EQ(settings.reserved_cpus, cpu_list("0-1,8")) << yaml;
    EXPECT_FALSE(settings.pin_guaranteed) << yaml;
  }
}

TEST(Config, TakesPolicyOptionsAsTextListOrMap) {
  for (const std::string value : {"full-pcpus-only,strict-cpu-reservation=false",
                                  "[full-pcpus-only, strict-cpu-reservation=false]",
                                  "{full-pcpus-only: 'true', strict-cpu-reservation: false}"}) {
    const Settings settings = must(load("cpu.policyOptions: " + value)).settings;
    EXPECT_TRUE(settings.static_options.full_pcpus_only) << value;
    EXPECT_FALSE(settings.strict_cpu_reservation) << value;
  }
}

TEST(Config, FlagsWinOverTheFile) {
  const Config config =
      must(load("stateDir: /a\nhttp.address: ':80'\npods.systemNamespaces: [a, b]",
                {{"--http-address", "[::1]:0"}, {"--reserved-memory", "2Gi"}}));
  EXPECT_EQ(config.state_dir, "/a");
  EXPECT_EQ(config.http_address.host, "::1");
  EXPECT_EQ(config.http_address.port, 0);
  EXPECT_EQ(config.settings.reserved_memory, gib(2));
  EXPECT_THAT(config.settings.system_namespaces, ElementsAre("a", "b"));
}

TEST(Config, NamesTheLineAndTheFault) {
  for (const auto& [yaml, fault] : std::vector<std::pair<std::string, std::string>>{
           {"cpu:\n  maxRefCont: 2",
            "qrmd.yaml:2: unknown key \"cpu.maxRefCont\"; the nearest is cpu.maxRefCount"},
           {"maxRefCount: 2", "the nearest is cpu.maxRefCount"},
           {"cpus:\n  reserved: 0",
            ":2: unknown key \"cpus.reserved\"; the nearest is cpu.reserved"},
           {"cpu.reserved: 0\ncpu:\n  reserved: 1",
            ":3: cpu.reserved: it was already set on line 1"},
           {"stateDir: a\n\nstateDir: b", ":3: \"stateDir\" was already set on line 1"},
           {"\ncpu.maxRefCount: 0",
            ":2: cpu.maxRefCount: \"0\" is not a whole number from 1 to 64"},
           {"cpu.maxRefCount: [1]", ":1: cpu.maxRefCount: it takes a single value"},
           {"cpu: 4", ":1: expected keys with values, but found \"4\""},
           {"memory.reserved: 4GB", "is not a quantity"},
           {"numa.topologyPolicy: strict", "is not one of none, best-effort"},
           {"qrm.pluginDir: ''", "qrm.pluginDir: the path is empty"},
           {"reclaimed.cgroup: /a/../b", "is not a cgroup path"},
           {"cpu.policyOptions: align-by-socket\nnuma.topologyPolicy: single-numa-node",
            "cannot go with"},
           {"cpu:\n  reserved: [0\n", "this is not valid YAML"},
           {std::string((16 << 20) + 1, ' '), "16 MiB"},
           {",", ":1: this is not valid YAML"},
       }) {
    const auto config = load(yaml);
    ASSERT_FALSE(config) << fault;
    EXPECT_THAT(config.error(), HasSubstr(fault));
  }
  EXPECT_THAT(load("", {{"--http-address", "9464"}}).error(),
              HasSubstr("--http-address: \"9464\""));
  EXPECT_EQ(load_config({"absent.yaml"}).error(), "absent.yaml: No such file or directory");
}

TEST(Config, BuildsTheMachineThatItDescribes) {
  const auto machine = [](const std::string& reserved) {
    return build_machine(must(load("cpu.reserved: " + reserved, {{"--topology", sixteen_cpus}})));
  };
  EXPECT_EQ(must(machine("0,8"))->usable, cpu_list("1-7,9-15"));
  EXPECT_THAT(machine("15-16").error(),
              HasSubstr(":1: cpu.reserved: reserved CPUs 16 are not on this machine"));
}

TEST(Config, TheManualListsEveryKeyAsItIs) {
  const auto code = [](std::string_view text) {
    return text.empty() ? std::string{} : fmt::format("`{}` ", text);
  };
  std::string rows;
  for (const auto& key : config_keys()) {
    rows += fmt::format("| {}| {}| {}| {} |\n", code(key.name), code(key.flag_name()),
                        code(key.field.show(Config{})), key.help);
  }
  std::ifstream manual{SOURCE_DIR "/docs/configuration.md"};
  std::string listed;
  bool in_table = false;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("#")) in_table = line == "## Keys";
    if (in_table && line.starts_with("| `")) listed += line + "\n";
  }
  EXPECT_TRUE(listed == rows) << "Under \"Keys\", docs/configuration.md should list:\n" << rows;
}

}  // namespace
}  // namespace qrmd
