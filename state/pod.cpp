#include "state/pod.h"

#include <algorithm>

#include "state/claimants.h"

namespace qrmd {
namespace {

template <class Item>
const Item* find(const std::vector<Item>& items, std::string_view name, std::string Item::* key) {
  const auto found = std::ranges::find(items, name, key);
  return found == items.end() ? nullptr : &*found;
}

std::string_view holder_for(const Pod& pod, std::string_view container) {
  return is_claimant(pod, container) ? container : pod.owner_for(container);
}

}  // namespace

const Container* Pod::container(std::string_view name) const {
  return find(containers, name, &Container::name);
}

bool Pod::asked_for(Resource resource, std::string_view container) const {
  const Container* known = this->container(container);
  return container.empty() || (known != nullptr && known->requests.states(resource));
}

const CpuGrant* Pod::cpu_grant(std::string_view container) const {
  return find(cpu, holder_for(*this, container), &CpuGrant::owner);
}

const MemoryGrant* Pod::memory_grant(std::string_view container) const {
  return find(memory, holder_for(*this, container), &MemoryGrant::owner);
}

CpuSet Pod::cpus() const {
  CpuSet all;
  for (const auto& grant : cpu) {
    if (!is_claimant(*this, grant.owner)) all |= grant.cpus;
  }
  return all;
}

NodeSet Pod::nodes() const {
  NodeSet all;
  const auto add = [&](const auto& grant) {
    if (!is_claimant(*this, grant.owner)) all |= grant.nodes;
  };
  std::ranges::for_each(cpu, add);
  std::ranges::for_each(memory, add);
  return all;
}

Bytes amount_of(const Pages& pages, Bytes page_size) {
  const auto found = pages.find(page_size);
  return found == pages.end() ? Bytes{} : found->second;
}

}  // namespace qrmd
