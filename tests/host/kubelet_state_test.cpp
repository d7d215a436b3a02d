#include "host/checkpoints/kubelet_state.h"

#include <gmock/gmock.h>

#include "host/scratch_folder.h"
#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

std::string memory_state(std::string_view type) {
  return fmt::format(R"({{"policyName":"Static","entries":{{"db":{{"main":[
      {{"numaAffinity":[0,2],"type":"{}","size":2097152}}]}}}}}})",
                     type);
}

TEST(KubeletState, GivesThePoliciesAndEachContainersPin) {
  const ScratchFolder folder;
  EXPECT_EQ(rivalry_in(folder.path()), std::nullopt);
  put_file(folder.path() / "cpu_manager_state",
           "\xEF\xBB\xBF"
           R"({"policyName":"static","defaultCpuSet":"0,3","entries":{"db":{"main":"1-2"}}})"
           "\r\n");
  put_file(folder.path() / "memory_manager_state", memory_state("memory"));
  const KubeletState kubelet = must(read_kubelet_state(folder.path()));
  EXPECT_TRUE(kubelet.pins_cpus() && kubelet.pins_memory());
  EXPECT_EQ(kubelet.default_cpus, cpu_list("0,3"));
  EXPECT_EQ(kubelet.cpus.at({{"db"}, "main"}), cpu_list("1-2"));
  EXPECT_EQ(kubelet.mems.at({{"db"}, "main"}), node_list("0,2"));

  put_file(folder.path() / "memory_manager_state", "{");
  EXPECT_THAT(read_kubelet_state(folder.path()).error(), testing::HasSubstr("cannot read"));
  EXPECT_NE(rivalry_in(folder.path()), std::nullopt);
}

TEST(KubeletState, NamesAnUnknownTypeOfMemoryAndStillShowsTheRival) {
  const ScratchFolder folder;
  put_file(folder.path() / "memory_manager_state", memory_state("hugepages-2Mi"));
  EXPECT_EQ(must(read_kubelet_state(folder.path())).memory.at({{"db"}, "main"}),
            (Pages{{mib(2), mib(2)}}));
  for (const std::string type : {"memroy", "cpu", ""}) {
    put_file(folder.path() / "memory_manager_state", memory_state(type));
    EXPECT_THAT(read_kubelet_state(folder.path()).error(),
                testing::HasSubstr(R"("db": "main": the type ")" + type + "\" is neither"));
    EXPECT_NE(rivalry_in(folder.path()), std::nullopt);
  }
}

}  // namespace
}  // namespace qrmd
