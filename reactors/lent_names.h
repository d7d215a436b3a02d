#pragma once

#include <algorithm>
#include <array>

#include "state/intent.h"

// The extended resources by which a scheduler sees the capacity lent to reclaimed pods.

namespace qrmd {

enum class Naming : std::uint8_t { katalyst, koordinator };
constexpr auto names_of(Naming /*unused*/) {
  return std::to_array<std::string_view>({"katalyst", "koordinator"});
}

struct LentName {
  Naming naming;
  Resource resource;  // CPU is counted in thousandths, and memory in bytes.
  std::string_view name;
};

constexpr auto lent_names = std::to_array<LentName>({
    {Naming::katalyst, Resource::cpu, "resource.katalyst.kubewharf.io/reclaimed_millicpu"},
    {Naming::katalyst, Resource::memory, "resource.katalyst.kubewharf.io/reclaimed_memory"},
    {Naming::koordinator, Resource::cpu, "kubernetes.io/batch-cpu"},
    {Naming::koordinator, Resource::memory, "kubernetes.io/batch-memory"},
});

// An amount for each of the names, in their order.
struct LentAmounts : std::array<std::int64_t, lent_names.size()> {
  LentAmounts() : array{} {}

  friend LentAmounts operator+(LentAmounts a, const LentAmounts& b) {
    std::ranges::transform(a, b, a.begin(), std::plus{});
    return a;
  }
  friend LentAmounts larger(LentAmounts a, const LentAmounts& b) {
    std::ranges::transform(a, b, a.begin(), std::ranges::max);
    return a;
  }
};

// From a Kubernetes resource list. A name that it lacks counts as zero.
inline LentAmounts read_lent(const StringMap& resources) {
  LentAmounts amounts;
  for (std::size_t index = 0; index < lent_names.size(); ++index) {
    const auto found = resources.find(lent_names[index].name);
    if (found != resources.end())
      amounts[index] = parse_bytes(found->second).value_or(Bytes{}).value;
  }
  return amounts;
}

}  // namespace qrmd
