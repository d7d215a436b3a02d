#include "plugins/cpu/shared.h"

#include <algorithm>

namespace qrmd {
namespace {

bool grows(const Ask& ask) {
  const CpuGrant* held = ask.pod.cpu_grant(ask.owner);
  return held == nullptr || *ask.requests.cpu > held->request;
}

}  // namespace

BoundShared::BoundShared(const Ask& ask)
    : ask_(ask), spare_(ask, {}, held_nodes(ask, ask.pod.cpu)) {
  const MilliCpu request = *ask.requests.cpu;
  supply_.held = held_nodes(ask, ask.pod.cpu);
  if (supply_.held.empty()) {
    supply_.eligible = spare_.eligible() & ask.topology().nodes_of(spare_.free());
  }
  supply_.room = [this](NumaId node) { return spare_.unrequested(node).value; };
  supply_.fits = [this, request](const NodeSet& nodes) {
    return !grows(ask_) ||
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

Result<> check_floating_cpu(const Ask& ask) {
  const MilliCpu others = ask.others.tally().shared_cpu.requested;
  const auto open = open_cpu_count(ask.others);
  if (!grows(ask) || (open > 0 && ceil_cpus(others + *ask.requests.cpu) <= open)) return {};
  return refuse(Cause::cpu,
                "it asks for {} shared CPUs, but nodes without bound pods have {} free CPUs, of "
                "which other shared pods request {}; request less, or remove a bound pod",
                *ask.requests.cpu, open, others);
}

}  // namespace qrmd
