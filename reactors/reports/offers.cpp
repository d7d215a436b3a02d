#include "reactors/reports/offers.h"

#include <cstdlib>

#include "state/headroom.h"
#include "state/spread.h"

namespace qrmd {
namespace {

// Never more than the machine has, whatever an advisor says.
std::int64_t lendable(const Snapshot& snapshot, Resource resource) {
  const Machine& machine = snapshot.machine();
  if (resource == Resource::cpu) {
    return std::min(sum_of(cpu_headroom(snapshot)), whole_cpus(machine.usable.size())).value;
  }
  Bytes allocatable;
  for (const Pages& pages : machine.memory) allocatable += ordinary(pages);
  return std::min(sum_of(memory_headroom(snapshot)), allocatable).value;
}

std::int64_t granted(const Tally& tally, Resource resource) {
  const auto held = [&](const auto& part) {
    return resource == Resource::cpu ? part.reclaimed_cpu.value : part.reclaimed_memory.value;
  };
  std::int64_t sum = held(tally);
  for (const NodeTally& node : tally.nodes) sum += held(node);
  return sum;
}

}  // namespace

std::vector<Offer> offers(const Snapshot& snapshot, const LentAmounts& requested,
                          std::span<const Naming> namings) {
  std::vector<Offer> result;
  for (std::size_t name = 0; name < lent_names.size(); ++name) {
    if (std::ranges::count(namings, lent_names[name].naming) == 0) continue;
    const Resource resource = lent_names[name].resource;
    std::int64_t elsewhere = 0;
    for (std::size_t other = 0; other < lent_names.size(); ++other) {
      if (other != name && lent_names[other].resource == resource) elsewhere += requested[other];
    }
    const auto headroom = lendable(snapshot, resource);
    const auto floor = std::max(requested[name], granted(snapshot.tally(), resource) - elsewhere);
    result.push_back({name, std::max(floor, headroom - elsewhere), floor});
  }
  return result;
}

Urgency urgency(std::span<const Offer> offers, const StringMap& shown) {
  const LentAmounts amounts = read_lent(shown);
  Urgency most = Urgency::none;
  for (const Offer& offer : offers) {
    const std::int64_t amount = amounts[offer.name];
    const bool wiped =
        !shown.contains(lent_names[offer.name].name) || (amount == 0 && offer.amount > 0);
    if (wiped || amount < offer.floor) return Urgency::urgent;
    // Measured headroom is never still, and every scheduler and controller hears of each write.
    const bool slight = std::abs(amount - offer.amount) * 50 < offer.amount;
    if (amount != offer.amount) most = std::max(most, slight ? Urgency::slight : Urgency::routine);
  }
  return most;
}

}  // namespace qrmd
