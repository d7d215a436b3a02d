#include "state/units.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

TEST(Quantities, ReadAsKubernetesWritesThem) {
  for (const auto& [text, millis] : std::map<std::string, int>{
           {"2", 2000}, {"250m", 250}, {" 0.07 ", 70}, {"+1e1", 10'000}, {"100u", 1}, {"0", 0}}) {
    EXPECT_EQ(parse_cpu(text), MilliCpu{millis}) << text;
  }
  EXPECT_EQ(parse_bytes("1.5Gi"), mib(1536));
  EXPECT_EQ(parse_bytes("129M"), Bytes{129'000'000});
  EXPECT_EQ(parse_bytes("255Ti"), gib(255L * 1024));
}

TEST(Quantities, KeepEveryMillicpuExactly) {
  for (int millis = 0; millis < 100'000; ++millis) {
    ASSERT_EQ(to_cpu(millis / 1000.0), MilliCpu{millis});
    ASSERT_EQ(parse_cpu(std::to_string(millis) + "m"), MilliCpu{millis});
  }
}

TEST(Quantities, NameWhatIsWrong) {
  EXPECT_THAT(to_cpu(std::nan("")).error(), HasSubstr("not a number"));
  EXPECT_THAT(to_cpu(-1).error(), HasSubstr("negative"));
  EXPECT_THAT(to_bytes(INFINITY).error(), HasSubstr("too large"));
  for (const auto* text : {"", "4GB", "4 Gi", "nan", "Gi", "1,5"}) {
    EXPECT_THAT(parse_bytes(text).error(), HasSubstr("is not a quantity")) << text;
  }
}

TEST(Quantities, PrintForPeople) {
  EXPECT_EQ(fmt::format("{} {} {}", MilliCpu{2500}, mib(2), mib(1500)), "2.5 2Mi 1.46Gi");
}

TEST(IdLists, RoundTrip) {
  for (const auto* list : {"", "0", "0-3,8", "63-64,4095", "1,3,5-200"}) {
    EXPECT_EQ(to_string(cpu_list(list)), list);
  }
  EXPECT_EQ(fmt::format("{}", cpu_list(" 8, 0 - 3,2\r\n")), "0-3,8");
}

TEST(IdLists, NameWhatIsWrong) {
  for (const auto* list : {"3-1", "a", "1,,2", "-1", "1-", "1 2", "99999999999999999999"}) {
    EXPECT_THAT(CpuSet::parse(list).error(), HasSubstr("is not a list")) << list;
  }
  EXPECT_THAT(CpuSet::parse("0-4096").error(), HasSubstr("above 4095"));
}

TEST(Quote, KeepsUsersTextHarmless) {
  EXPECT_EQ(quote("a\"\x1b[2J\n"), R"("a\"\x1b[2J\x0a")");
  EXPECT_LT(quote(std::string(10'000, 'x')).size(), 130);
}

}  // namespace
}  // namespace qrmd
