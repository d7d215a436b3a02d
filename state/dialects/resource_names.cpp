#include <algorithm>

#include "state/dialects/dialects.h"
#include "state/dialects/lent_names.h"

namespace qrmd {
namespace {

struct Meaning {
  Resource resource;
  bool lent = false;  // Capacity that others leave idle. Its CPU is counted in thousandths.
};

std::optional<Meaning> meaning_of(std::string_view name) {
  if (name == "cpu") return Meaning{Resource::cpu};
  if (name == "memory") return Meaning{Resource::memory};
  // Koordinator's middle tier, which pods may request although qrmd offers none of it.
  if (name == "kubernetes.io/mid-cpu") return Meaning{Resource::cpu, true};
  if (name == "kubernetes.io/mid-memory") return Meaning{Resource::memory, true};
  const auto* const lent = std::ranges::find(lent_names, name, &LentName::name);
  if (lent == lent_names.end()) return std::nullopt;
  return Meaning{lent->resource, true};
}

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
  const bool huge = name.starts_with(huge_pages);
  const std::optional<Meaning> known = huge ? Meaning{Resource::memory} : meaning_of(name);
  if (!known) return std::nullopt;

  if (known->resource == Resource::cpu) {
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
  note(requests.memory[*page], *bytes, known->lent);
  return Resource::memory;
}

}  // namespace qrmd
