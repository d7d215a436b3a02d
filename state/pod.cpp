#include "state/pod.h"

#include <algorithm>

namespace qrmd {
namespace {

template <class Item>
const Item* find(const std::vector<Item>& items, std::string_view name, std::string Item::* key) {
  const auto found = std::ranges::find(items, name, key);
  return found == items.end() ? nullptr : &*found;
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
  return find(cpu, owner_for(container), &CpuGrant::owner);
}

const MemoryGrant* Pod::memory_grant(std::string_view container) const {
  return find(memory, owner_for(container), &MemoryGrant::owner);
}

CpuSet Pod::cpus() const {
  CpuSet all;
  for (const auto& grant : cpu) all |= grant.cpus;
  return all;
}

NodeSet Pod::nodes() const {
  NodeSet all;
  for (const auto& grant : cpu) all |= grant.nodes;
  for (const auto& grant : memory) all |= grant.nodes;
  return all;
}

Bytes amount_of(const Pages& pages, Bytes page_size) {
  const auto found = pages.find(page_size);
  return found == pages.end() ? Bytes{} : found->second;
}

}  // namespace qrmd
