#pragma once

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

}  // namespace qrmd
