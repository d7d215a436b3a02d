#include "plugins/cpu/whole_domains.h"

#include <algorithm>

#include "state/domains.h"

namespace qrmd {

WholeDomains::WholeDomains(const Ask& ask, const Spare& spare)
    : ask_(ask), spare_(spare), budget_(static_cast<std::size_t>(ask.requests.cpu->value / 1000)) {
  const auto& topology = ask.topology();
  for (const auto& domain : topology.l3s()) {
    if (!can_be_whole(ask.others.machine(), domain)) continue;
    if (domain.meets(ask.others.settings().dra_cpus)) continue;
    ++claimable_;
    const NodeSet nodes = topology.nodes_of(domain);
    if (spare.free().contains(domain) && spare.eligible().contains(nodes)) {
      ++unowned_;
      if (spare.may_take(domain)) free_.push_back({&domain, domain.size(), nodes});
    }
  }
  std::ranges::stable_sort(free_, std::greater{}, &Domain::size);
}

std::optional<CpuSet> WholeDomains::pick(const NodeSet& nodes) const {
  CpuSet cpus;
  std::size_t budget = budget_;
  std::size_t missing = ask_.rules().l3_domains;
  for (const auto& domain : free_) {
    const auto others_need = (missing - 1) * free_.back().size;
    if (!nodes.contains(domain.nodes) || domain.size + others_need > budget) continue;
    if (!cpus.empty() && !spare_.may_take(cpus | *domain.cpus)) continue;
    cpus |= *domain.cpus;
    budget -= domain.size;
    if (--missing == 0) return cpus;
  }
  return std::nullopt;
}

bool WholeDomains::fits(const NodeSet& nodes) const {
  if (ask_.rules().l3_domains > 1) return pick(nodes).has_value();
  return std::ranges::any_of(free_, [&](const Domain& domain) {
    return domain.size <= budget_ && nodes.contains(domain.nodes);
  });
}

Refusal WholeDomains::shortage() const {
  const std::size_t wanted = ask_.rules().l3_domains;
  const auto claims = fmt::format("it claims {} whole L3 domain{}", wanted, wanted == 1 ? "" : "s");
  const auto all = ask_.topology().l3s().size();
  if (all == 0) return {Cause::cpu, claims + ", but this machine reports no L3 cache"};
  if (claimable_ < wanted) {
    return {
        Cause::cpu,
        fmt::format("{}, but only {} of this machine's {} can ever be claimed: a domain must "
                    "hold no reserved CPU, lie in one socket, and leave a CPU for shared pods{}",
                    claims, claimable_, all, spare_.describe_set_aside())};
  }
  if (unowned_ < wanted) {
    return {Cause::cpu, fmt::format("{}, but only {} of {} are free: one granted CPU closes a "
                                    "domain to claims",
                                    claims, unowned_, all)};
  }
  std::size_t need = 0;
  for (const auto& domain : std::span{free_}.last(std::min(wanted, free_.size())))
    need += domain.size;
  if (free_.size() >= wanted && need > budget_) {
    return {Cause::invalid,
            fmt::format("{} of {} CPUs in all, but requests only {}; request cpu: {}", claims, need,
                        *ask_.requests.cpu, need)};
  }
  return {Cause::cpu, fmt::format("{}, but the free ones would leave shared pods too few CPUs{}",
                                  claims, spare_.describe())};
}

}  // namespace qrmd
