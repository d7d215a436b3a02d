#include "host/qrm/kubelet.h"

#include <gtest/gtest.h>

#include "tests/support/machines.h"

namespace qrmd::qrm {
namespace {

Hint offered(std::string_view nodes) { return {node_list(nodes), false}; }
Hint preferred(std::string_view nodes) { return {node_list(nodes), true}; }

TEST(MergeHints, NoOpinionLeavesTheNodesOpen) {
  EXPECT_EQ(merge_hints({{}, {}}), NodeSet{});
  EXPECT_EQ(merge_hints({{}, {offered("0"), preferred("1")}}), node_list("1"));
}

TEST(MergeHints, TakesWhatMostPreferThenTheFewestNodes) {
  EXPECT_EQ(merge_hints({{preferred("0"), preferred("1")}, {offered("0"), preferred("1")}}),
            node_list("1"));
  EXPECT_EQ(merge_hints({{preferred("0-1"), offered("2")}, {offered("0-1"), preferred("2")}}),
            node_list("2"));
}

TEST(MergeHints, NeedsASetThatAllOfferAndOnePrefers) {
  EXPECT_EQ(merge_hints({{preferred("0")}, {preferred("1")}}), std::nullopt);
  EXPECT_EQ(merge_hints({{offered("0")}, {offered("0")}}), std::nullopt);
}

}  // namespace
}  // namespace qrmd::qrm
