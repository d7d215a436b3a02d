#include "plugins/cpu/shared.h"

#include <algorithm>

#include "plugins/binding.h"
#include "plugins/cpu/spare.h"
#include "plugins/floating.h"

namespace qrmd {
namespace {

class BoundShared : public Bid {
 public:
  explicit BoundShared(const Ask& ask);

  Result<Hints> hints(Breadth breadth) const override {
    auto hints = hints_from(ask_, supply_, breadth);
    if (hints) refine(*hints);
    return hints;
  }
  std::optional<Cost> cost(const NodeSet& nodes) const override {
    return suits(ask_, supply_, nodes) ? std::optional{Cost{}} : std::nullopt;
  }
  Result<Pod> grant(const NodeSet& hinted) const override {
    const auto nodes = choose_nodes(*this, ask_, supply_, hinted);
    if (!nodes) return failure(nodes);
    return ask_.granted_on(*nodes);
  }

 private:
  // Keeps preferred the nodes that the setting for spreading or packing picks.
  void refine(Hints& hints) const;

  const Ask& ask_;
  Spare spare_;
  Supply supply_;
};

BoundShared::BoundShared(const Ask& ask)
    : ask_(ask), spare_(ask, {}, held_nodes(ask, ask.pod.cpu)) {
  const MilliCpu request = *ask.requests.cpu;
  supply_.held = held_nodes(ask, ask.pod.cpu);
  if (supply_.held.empty()) {
    supply_.eligible = spare_.eligible() & ask.topology().nodes_of(spare_.free());
  }
  supply_.room = [this](NumaId node) { return spare_.unrequested(node).value; };
  supply_.fits = [this, request](const NodeSet& nodes) {
    return !ask_.grows() ||
           (request <= spare_.unrequested(nodes.front()) && spare_.may_close(nodes));
  };
  supply_.shortage = [this, request] {
    const auto room = describe_room(supply_, [](auto cpu) { return to_string(MilliCpu{cpu}); });
    return Refusal{
        Cause::cpu,
        fmt::format("it asks for {} shared CPUs on one NUMA node, but {}{}; request less", request,
                    room, spare_.describe())};
  };
}

void BoundShared::refine(Hints& hints) const {
  const auto& settings = ask_.others.settings();
  const auto rank = [&](const Hint& hint) {
    const NumaId node = hint.nodes.front();
    const auto left = (spare_.unrequested(node) - *ask_.requests.cpu).value;
    const auto all = whole_cpus(spare_.free().overlap(ask_.topology().node(node).cpus)).value;
    const bool packs =
        settings.node_choice == NodeChoice::packing ||
        (settings.node_choice == NodeChoice::dynamic_packing &&
         static_cast<double>(left) >= settings.packing_threshold * static_cast<double>(all));
    return std::pair{!packs, packs ? left : -left};
  };
  const auto best = rank(std::ranges::min(hints, {}, rank));
  for (auto& hint : hints) hint.preferred = rank(hint) == best;
}

Result<> check_floating(const Ask& ask, std::size_t open) {
  if (ask.qos == QosClass::system || !ask.grows()) return {};
  const MilliCpu others = ask.others.tally().shared_cpu.requested;
  if (open > 0 && ceil_cpus(others + *ask.requests.cpu) <= open) return {};
  return refuse(Cause::cpu,
                "it asks for {} shared CPUs, but nodes without bound pods have {} free CPUs, of "
                "which other shared pods request {}; request less, or remove a bound pod",
                *ask.requests.cpu, open, others);
}

}  // namespace

std::unique_ptr<Bid> bid_for_pool(const Ask& ask) {
  if (ask.tied()) return std::make_unique<BoundShared>(ask);
  const std::size_t open = open_cpu_count(ask.others);
  return std::make_unique<Floating>(ask, check_floating(ask, open), open > 0);
}

}  // namespace qrmd
