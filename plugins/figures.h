#pragma once

#include "state/refusal.h"
#include "state/snapshot.h"

namespace qrmd {

// Records one figure from an advisor. With no value it forgets the figure.
template <class Unit>
Result<> set_figure(Snapshot& proposal, Advisor from, std::optional<ByNode<Unit>> Figures::* figure,
                    const std::optional<ByNode<Unit>>& value) {
  for (const auto& [node, amount] : value.value_or(ByNode<Unit>{})) {
    if (!proposal.topology().node_ids().contains(node)) {
      return refuse(Cause::invalid, "a figure is for node {}, which is not here", node);
    }
    if (amount.value < 0) return refuse(Cause::invalid, "the figure for node {} is negative", node);
  }
  auto& figures = from == Advisor::external ? proposal.advised : proposal.measured;
  if ((*figures).*figure != value) figures.edit().*figure = value;
  return {};
}

}  // namespace qrmd
