#include <gmock/gmock.h>

#include "reactors/events/notices.h"
#include "reactors/pods/annotator.h"
#include "reactors/pods/fate.h"
#include "reactors/reports/offers.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

Pod granted(const std::string& name, QosClass qos, Binding binding, std::string_view nodes,
            std::string_view cpus = "") {
  return {.intent = {.uid = {name}, .name = name, .rules = {.qos = qos, .binding = binding}},
          .containers = {{.name = "main", .requests = {whole_cpus(2), {{ordinary_pages, gib(1)}}}}},
          .cpu = {{"", qos, whole_cpus(2), node_list(nodes), cpu_list(cpus)}},
          .memory = {{"", qos, {{ordinary_pages, gib(1)}}, node_list(nodes)}}};
}

TEST(Fate, OnlyCertainNewsEndsAPod) {
  const auto at = [](Milliseconds time) { return Instant{time}; };
  const struct {
    const char* story;
    Evidence evidence;
    Milliseconds now;
    Fate fate;
  } cases[] = {
      // NOLINT(modernize-avoid-c-arrays): the row type has no name.
      {"running", {.shown = Shown::running, .listed_at = at(50s)}, 60s, Fate::running},
      {"deleted", {.deleted = true}, 0s, Fate::deleted},
      {"finished", {.shown = Shown::finished}, 0s, Fate::finished},
      {"just admitted", {.listed_at = at(20s)}, 29s, Fate::in_grace},
      {"never listed", {}, 1h, Fate::needs_list},
      {"listed too early", {.listed_at = at(29s)}, 1h, Fate::needs_list},
      {"missing from a fresh list", {.listed_at = at(30s)}, 31s, Fate::unlisted},
      {"mirror just deleted",
       {.ran = true, .doubted_since = at(60s), .listed_at = at(50s)},
       61s,
       Fate::in_grace},
      {"static pod seen to finish",
       {.shown = Shown::finished, .through_mirror = true, .ran = true},
       0s,
       Fate::finished},
      {"mirror finished in an earlier life",
       {.shown = Shown::finished, .through_mirror = true},
       1s,
       Fate::in_grace},
      {"mirror stays finished",
       {.shown = Shown::finished, .through_mirror = true, .listed_at = at(30s)},
       31s,
       Fate::finished},
  };
  for (const auto& [story, evidence, now, fate] : cases) {
    EXPECT_EQ(judge(evidence, 30s, at(now)), fate) << story;
  }
}

TEST(BindResult, NamesTheNodesOfBoundPodsAndCorrectsOthers) {
  using enum QosClass;
  using Value = std::optional<std::string>;
  const std::vector<std::tuple<QosClass, Binding, const char*, Value, Value>> cases = {
      {reclaimed, Binding::node, "2", {}, "2"},
      {reclaimed, Binding::node, "2", "0", "2"},
      {reclaimed, Binding::node, "", {}, "-1"},
      {reclaimed, Binding::none, "", {}, {}},
      {reclaimed, Binding::none, "", "3", "-1"},
      {shared, Binding::node, "1", {}, "1"},
      {shared, Binding::none, "", "1", {}},
      {dedicated, Binding::node, "0", {}, "0"},
      {dedicated, Binding::exclusive, "1-3", {}, "1,2,3"},
      {dedicated, Binding::local, "1", {}, {}},
      {system, Binding::node, "", {}, {}},
  };
  for (const auto& [qos, binding, nodes, current, wanted] : cases) {
    EXPECT_EQ(bind_result(granted("pod", qos, binding, nodes), current), wanted)
        << qos << " " << binding << " on " << nodes;
  }
}

TEST(BindResult, WaitsForTheFirstGrant) {
  const Pod initialising{.intent{.rules{.qos = QosClass::reclaimed, .binding = Binding::node}}};
  EXPECT_EQ(bind_result(initialising, {}), std::nullopt);
}

class Ledger : public testing::Test {
 protected:
  std::vector<Notice> moves_on_putting(const Pod& pod) {
    const Snapshot before = ledger;
    ledger.put(pod);
    return move_notices(before, ledger, {pod.intent.uid});
  }

  // The CPU offers, with 10 CPUs of headroom.
  std::vector<Offer> cpu_offers(std::int64_t katalyst, std::int64_t koordinator,
                                const std::vector<Naming>& namings) {
    ledger.advised.edit().cpu_headroom = {{NumaId{0}, whole_cpus(4)}, {NumaId{1}, whole_cpus(6)}};
    LentAmounts requested;
    requested[0] = katalyst;
    requested[2] = koordinator;
    auto all = offers(ledger, requested, namings);
    std::erase_if(all, [](auto offer) { return lent_names[offer.name].resource != Resource::cpu; });
    return all;
  }

  Snapshot ledger{make_machine(sixteen_cpus)};
};

auto says(const std::string& message) { return ElementsAre(Field(&Notice::message, message)); }

TEST_F(Ledger, APodIsToldWhenItsOwnCpusChange) {
  Pod pod = granted("db", QosClass::dedicated, Binding::local, "1", "2,10");
  EXPECT_THAT(moves_on_putting(pod), IsEmpty());
  pod.cpu[0].cpus = cpu_list("3,11");
  EXPECT_THAT(moves_on_putting(pod),
              says("CPUs changed from 2,10 to 3,11 because advice or another pod called for it"));
  pod.cpu[0].cpus = cpu_list("3");
  pod.cpu[0].request = whole_cpus(1);
  EXPECT_THAT(moves_on_putting(pod),
              says("CPUs changed from 3,11 to 3 because its request changed"));
  pod.cpu[0].cpus = cpu_list("2");
  ++pod.serial;
  EXPECT_THAT(moves_on_putting(pod), IsEmpty());
}

TEST_F(Ledger, AFloatingPodIsToldOfLostAndRegainedNodesButNotOfASmallerPool) {
  ledger.put(granted("web", QosClass::shared, Binding::none, ""));
  EXPECT_THAT(moves_on_putting(granted("db", QosClass::dedicated, Binding::local, "1", "2")),
              IsEmpty());
  EXPECT_THAT(moves_on_putting(granted("cache", QosClass::dedicated, Binding::node, "3", "6")),
              says("Memory nodes changed from 0-3 to 0-2 because pods were bound to NUMA node 3"));
  const Snapshot before = ledger;
  ledger.erase({"cache"});
  EXPECT_THAT(move_notices(before, ledger, {{"cache"}}),
              says("Memory nodes changed from 0-2 to 0-3 because bound pods left NUMA node 3"));
}

TEST_F(Ledger, TheOfferIsTheHeadroomButNeverLessThanPodsRequest) {
  using enum Naming;
  EXPECT_THAT(cpu_offers(0, 0, {}), IsEmpty());
  EXPECT_THAT(cpu_offers(3000, 0, {katalyst}), ElementsAre(Offer{0, 10'000, 3000}));
  EXPECT_THAT(cpu_offers(12'000, 0, {katalyst}), ElementsAre(Offer{0, 12'000, 12'000}));
  EXPECT_THAT(cpu_offers(3000, 1000, {katalyst, koordinator}),
              ElementsAre(Offer{0, 9000, 3000}, Offer{2, 7000, 1000}));
}

TEST_F(Ledger, TheOfferIsNeverMoreThanTheMachineHas) {
  ledger.advised.edit().cpu_headroom = {{NumaId{0}, whole_cpus(1000)}};
  EXPECT_EQ(offers(ledger, {}, std::array{Naming::katalyst}).front(), (Offer{0, 16'000, 0}));
}

TEST_F(Ledger, TheOfferIsNeverLessThanIsGranted) {
  for (const char* node : {"", "0", "1"}) {
    Pod pod = granted(fmt::format("batch{}", node), QosClass::reclaimed, Binding::node, node);
    pod.cpu[0].request = whole_cpus(5);
    ledger.put(pod);
  }
  EXPECT_THAT(cpu_offers(0, 0, {Naming::katalyst}), ElementsAre(Offer{0, 15'000, 15'000}));
}

TEST(Offers, AWipedOrTooSmallFigureIsUrgentAndATinyChangeCanWait) {
  const std::vector<Offer> offered = {{.name = 0, .amount = 10'000, .floor = 3000}};
  EXPECT_EQ(urgency(offered, {}), Urgency::urgent);
  for (const auto& [shown, wanted] : {std::pair{"10k", Urgency::none},
                                      {"10100", Urgency::slight},
                                      {"8k", Urgency::routine},
                                      {"20k", Urgency::routine},
                                      {"2999", Urgency::urgent},
                                      {"0", Urgency::urgent}}) {
    EXPECT_EQ(urgency(offered, {{std::string{lent_names[0].name}, shown}}), wanted) << shown;
  }
}

}  // namespace
}  // namespace qrmd
