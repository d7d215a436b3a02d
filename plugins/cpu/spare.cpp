#include "plugins/cpu/spare.h"

#include <algorithm>

#include "state/placement.h"

namespace qrmd {
namespace {

// Whether `numa_share: "false"`, the newcomer's or a resident's, keeps it off the node.
bool repelled(const Ask& ask, NumaId id, const CpuSet& floating_zone) {
  const auto& tally = ask.others.tally();
  const auto clash = [&](const Load<MilliCpu>& residents) {
    return residents.loners > 0 || (residents.owners > 0 && !ask.rules().shares_node);
  };
  const bool dedicated = ask.qos == QosClass::dedicated;
  if (!dedicated && clash(ask.others.tally(id).dedicated)) return true;
  if (clash(ask.others.tally(id).shared)) {
    const auto own_pool = pool_of(ask.rules(), CpuGrant{}).name;
    for (const auto& [pool, load] : tally.pools) {
      if (pool.node == id && clash(load) && (dedicated || pool.name != own_pool)) return true;
    }
  }
  if (!ask.rules().bound()) return false;
  return clash(tally.system_cpu) || (dedicated && clash(tally.shared_cpu) &&
                                     floating_zone.meets(ask.topology().node(id).cpus));
}

bool admits(const Ask& ask, const NumaNode& node) {
  const NodeTally& tally = ask.others.tally(node.id);
  if (ask.rules().binding != Binding::exclusive) return tally.cpu_exclusive == 0;
  return tally.dedicated.owners == 0 && tally.shared.owners == 0 &&
         !node.cpus.meets(ask.others.settings().dra_cpus) &&
         !node.cpus.meets(ask.others.tally().sealed);
}

}  // namespace

std::size_t open_cpu_count(const Snapshot& snapshot) {
  const CpuSet free = free_cpus(snapshot);
  std::size_t count = shared_reserve(snapshot.settings()).size();
  for (const auto& node : snapshot.topology().nodes()) {
    if (snapshot.tally(node.id).cpu_binders == 0) count += free.overlap(node.cpus);
  }
  return count;
}

Spare::Spare(const Ask& ask, const CpuSet& keep, const NodeSet& held)
    : others_(ask.others),
      topology_(ask.topology()),
      free_(free_cpus(ask.others) - keep),
      set_aside_(free_ & ask.others.settings().dra_cpus),
      open_cpus_(shared_reserve(ask.others.settings()).size()) {
  free_ -= set_aside_;
  const auto& floating = others_.tally().shared_cpu;
  const bool any_loner = !ask.rules().shares_node || floating.loners > 0;
  const CpuSet floating_zone = any_loner ? pool_zone(others_, std::nullopt) : CpuSet{};
  // A fraction is rounded up at the cost of bound shared pods, as long as they keep a CPU.
  const MilliCpu request = ask.requests.cpu.value_or(MilliCpu{});
  const MilliCpu rounding = whole_cpus(ceil_cpus(request)) - request;

  std::size_t beyond_claims = 0;
  free_on_.reserve(topology_.nodes().size());
  on_.reserve(topology_.nodes().size());
  for (const auto& node : topology_.nodes()) {
    const auto& tally = others_.tally(node.id);
    std::size_t spare = free_on_.emplace_back(free_.overlap(node.cpus));
    if (tally.cpu_binders == 0 && !(ask.rules().bound() && held.contains(node.id))) {
      open_nodes_.insert(node.id);
      beyond_claims += spare;
      open_cpus_ += spare + set_aside_.overlap(node.cpus);
    }
    if (tally.shared.owners > 0 && spare > 0) {
      spare = std::min(spare - 1,
                       static_cast<std::size_t>((unrequested(node.id) + rounding).value / 1000));
    }
    on_.push_back(spare);
    if (admits(ask, node) && !repelled(ask, node.id, floating_zone)) eligible_.insert(node.id);
  }

  // One CPU is left for shared pods even before there are any: by a claim, and for a runtime.
  const bool keep_one =
      floating.owners > 0 || ask.rules().l3_domains > 0 || serves_runtime(others_);
  floating_need_ = std::max<std::size_t>(ceil_cpus(floating.requested), keep_one ? 1 : 0);
  unneeded_ = open_cpus_ - std::min(open_cpus_, floating_need_);
  on_open_nodes_ = unneeded_;
  if (others_.settings().dra_cpus.empty()) return;
  on_open_nodes_ = std::min(unneeded_, std::max<std::size_t>(beyond_claims, 1) - 1);
}

MilliCpu Spare::unrequested(NumaId node) const {
  return std::max(MilliCpu{}, whole_cpus(free_on_[topology_.position(node)]) -
                                  others_.tally(node).shared.requested);
}

bool Spare::may_close(const NodeSet& nodes) const {
  std::size_t lost = 0;
  const NodeSet closing = nodes & open_nodes_;
  for (const NumaId id : closing) lost += free_on_[topology_.position(id)];
  if (lost > on_open_nodes_) return false;
  return set_aside_.empty() || lost + set_aside_.overlap(topology_.cpus_of(closing)) <= unneeded_;
}

bool Spare::may_take(const CpuSet& cpus) const {
  const CpuSet taken = cpus & free_;
  std::size_t from_open = 0;
  for (const auto& node : topology_.nodes()) {
    const auto count = taken.overlap(node.cpus);
    if (count > on(node.id)) return false;
    if (open_nodes_.contains(node.id)) from_open += count;
  }
  return from_open <= on_open_nodes_;
}

std::string Spare::describe() const {
  if (floating_need_ == 0) return describe_set_aside();
  return fmt::format("; floating shared pods need {} of the {} free CPUs on unbound nodes{}",
                     floating_need_, open_cpus_, describe_set_aside());
}

std::string Spare::describe_set_aside() const {
  const CpuSet& cpus = others_.settings().dra_cpus;
  if (cpus.empty()) return "";
  return fmt::format("; CPUs {} are set aside for DRA claims, and shared pods keep one other",
                     cpus);
}

}  // namespace qrmd
