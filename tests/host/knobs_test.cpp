#include "host/advisor/knobs.h"

#include <gmock/gmock.h>

#include "tests/support/machines.h"

namespace qrmd {
namespace {

ReadKnobs read(std::string_view name, const std::string& value) {
  static const auto machine = make_machine(sixteen_cpus);
  ReadKnobs knobs;
  knobs.add(name, value, "/kubepods/besteffort",
            name == "cgroup_config" ? Resource::cpu : Resource::memory, machine->topology);
  return knobs;
}

template <class Value>
Value value_of(std::string_view name, const std::string& text) {
  return std::get<Value>(read(name, text).settings.at(0).value);
}

TEST(ReadKnobs, TakesEachKindOfValue) {
  EXPECT_EQ(value_of<MilliCpu>("cgroup_config", R"({"cpu_quota":25000,"cpu_period":10000})"),
            MilliCpu{2500});
  EXPECT_EQ(value_of<MilliCpu>("cgroup_config", R"({"cpu_quota":50000})"), MilliCpu{500});
  EXPECT_NO_THROW(value_of<std::monostate>("cgroup_config", R"({"cpu_quota":-1,"cpu_period":0})"));
  EXPECT_NO_THROW(value_of<std::monostate>("memory_high", "max"));
  EXPECT_EQ(value_of<Bytes>("memory_offloading", "1048576"), mib(1));
  EXPECT_FALSE(value_of<bool>("swap_max", "false"));
  EXPECT_TRUE(read("drop_cache", "false").settings.empty());

  const auto balance = value_of<Balance>("balance_numa_memory", R"({
      "sourceNuma": 0, "destNumaList": [2, 1], "totalRSS": 1000, "threshold": 0.5,
      "migrateContainers": [{"podUID": "web", "containerName": "app", "destNumaList": [1]}]})");
  EXPECT_THAT(balance.destinations, testing::ElementsAre(NumaId{2}, NumaId{1}));
  EXPECT_EQ(balance.containers.at({{"web"}, "app"}), node_list("1"));
  EXPECT_EQ(balance.enough, Bytes{500});
}

TEST(ReadKnobs, SaysWhyItRejectsOne) {
  const std::vector<std::tuple<std::string, std::string, Obstacle>> cases = {
      {"new_idea", "1", Obstacle::unknown},
      {"cpuset_mems", "0", Obstacle::inert},
      {"cgroup_config", "{", Obstacle::invalid},
      {"cgroup_config", std::string(60'000, '['), Obstacle::invalid},
      {"cgroup_config", R"({"cpu_quota":0})", Obstacle::invalid},
      {"cgroup_config", R"({"cpu_quota":1e300})", Obstacle::invalid},
      {"memory_limit_in_bytes", "0", Obstacle::invalid},
      {"memory_offloading", "-1", Obstacle::invalid},
      {"drop_cache", "maybe", Obstacle::invalid},
      {"balance_numa_memory",
       R"({"sourceNuma":65536,"destNumaList":[],"totalRSS":1,"threshold":1,"migrateContainers":[]})",
       Obstacle::invalid}};
  for (const auto& [name, value, obstacle] : cases) {
    const auto knobs = read(name, value);
    EXPECT_TRUE(knobs.settings.empty()) << name;
    EXPECT_THAT(knobs.rejected,
                testing::ElementsAre(testing::Field(&RejectedKnob::obstacle, obstacle)))
        << name << " " << quote(value);
  }
}

}  // namespace
}  // namespace qrmd
