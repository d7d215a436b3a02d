#include <algorithm>

#include "state/dialects/dialects.h"

namespace qrmd {
namespace {

struct ResourceName {
  std::string_view name;
  Resource resource;
  bool lent;  // Capacity that others leave idle. Its CPU is counted in thousandths.
};

constexpr auto resource_names = std::to_array<ResourceName>({
    {"cpu", Resource::cpu, false},
    {"memory", Resource::memory, false},
    {"resource.katalyst.kubewharf.io/reclaimed_millicpu", Resource::cpu, true},
    {"resource.katalyst.kubewharf.io/reclaimed_memory", Resource::memory, true},
    {"kubernetes.io/batch-cpu", Resource::cpu, true},
    {"kubernetes.io/batch-memory", Resource::memory, true},
    {"kubernetes.io/mid-cpu", Resource::cpu, true},
    {"kubernetes.io/mid-memory", Resource::memory, true},
});

// A native amount wins over a lent one, in whichever order they come.
template <class Unit>
void note(Unit& held, Unit amount, bool lent) {
  if (held.value == 0 || (!lent && amount.value > 0)) held = amount;
}

}  // namespace

Result<std::optional<Resource>> read_request(std::string_view name, double amount,
                                             Requests& requests) {
  constexpr std::string_view huge_pages = "hugepages-";
  const auto invalid = [&](std::string_view why) {
    return refuse(Cause::invalid, "request for {}: {}", quote(name), why);
  };
  const auto* const known = std::ranges::find(resource_names, name, &ResourceName::name);
  const bool huge = name.starts_with(huge_pages);
  if (known == resource_names.end() && !huge) return std::nullopt;

  if (!huge && known->resource == Resource::cpu) {
    const auto cpu = to_cpu(known->lent ? amount / 1000 : amount);
    if (!cpu) return invalid(cpu.error());
    if (!requests.cpu) requests.cpu.emplace();
    note(*requests.cpu, *cpu, known->lent);
    return Resource::cpu;
  }
  const auto page = huge ? parse_bytes(name.substr(huge_pages.size())) : ordinary_pages;
  if (!page || (huge && *page == ordinary_pages)) return invalid("it names no page size");
  const auto bytes = to_bytes(amount);
  if (!bytes) return invalid(bytes.error());
  note(requests.memory[*page], *bytes, !huge && known->lent);
  return Resource::memory;
}

}  // namespace qrmd
