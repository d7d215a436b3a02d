#include "plugins/owner.h"

#include "state/claimants.h"

namespace qrmd {
namespace {

template <class Join>
Requests combine(const Requests& a, const Requests& b, Join join) {
  Requests joined = a;
  if (b.cpu) joined.cpu = a.cpu ? join(*a.cpu, *b.cpu) : *b.cpu;
  for (const auto& [page_size, amount] : b.memory) {
    const auto [entry, added] = joined.memory.try_emplace(page_size, amount);
    if (!added) entry->second = join(entry->second, amount);
  }
  return joined;
}

Requests sum_of(const Requests& a, const Requests& b) { return combine(a, b, std::plus{}); }

// The pod's stated total, less what its claimants request of their claims.
Requests total_without_claimants(const Pod& pod) {
  Requests total = pod.intent.total;
  const auto less = [](auto all, auto part) { return std::max(all - part, decltype(all){}); };
  for (const auto& container : pod.containers) {
    if (container.claims.empty() || container.role == Role::init) continue;
    if (total.cpu) total.cpu = less(*total.cpu, container.requests.cpu.value_or(MilliCpu{}));
    for (auto& [page_size, amount] : total.memory) {
      amount = less(amount, amount_of(container.requests.memory, page_size));
    }
  }
  return total;
}

}  // namespace

bool stands_for(const Pod& pod, std::string_view owner, std::string_view other) {
  return owner == other || (owner.empty() && !is_claimant(pod, other));
}

bool is_init(const Pod& pod, std::string_view owner) {
  const Container* container = pod.container(owner);
  return container != nullptr && container->role == Role::init;
}

QosClass class_of(const Pod& pod, std::string_view owner) {
  const Container* container = pod.container(owner);
  const bool fraction = container && container->requests.cpu && !is_whole(*container->requests.cpu);
  const bool shared = fraction || (container && container->standing != Standing::placed);
  return pod.rules().qos == QosClass::dedicated && shared ? QosClass::shared : pod.rules().qos;
}

Requests requests_of(const Pod& pod, std::string_view owner) {
  if (!owner.empty()) return pod.container(owner)->requests;
  std::vector<Container> counted;
  for (const auto& container : pod.containers) {
    if (!container.claims.empty()) continue;
    if (pod.rules().ownership == Ownership::container) {
      if (class_of(pod, container.name) == QosClass::dedicated) counted.push_back(container);
    } else if (pod.rules().qos != QosClass::dedicated || container.role == Role::main) {
      // Unless the total says more, sidecars make do with their dedicated main container's grant.
      counted.push_back(container);
    }
  }
  if (pod.rules().ownership == Ownership::container && !pod.containers.empty()) {
    return peak_requests(counted);
  }
  // A stated total stands even while a resize has reached only some of the containers.
  Requests whole = lasting_requests(counted);
  Requests stated = total_without_claimants(pod);
  for (const auto& container : counted) {
    if (container.role != Role::init) stated = larger_of(stated, container.requests);
  }
  if (pod.intent.total.cpu) whole.cpu = stated.cpu;
  for (const auto& [page_size, amount] : pod.intent.total.memory) {
    whole.memory[page_size] = stated.memory[page_size];
  }
  return whole;
}

Requests lasting_requests(std::span<const Container> containers) {
  Requests sum{.cpu = MilliCpu{}, .memory = {{ordinary_pages, Bytes{}}}};
  for (const auto& container : containers) {
    if (container.role != Role::init) sum = sum_of(sum, container.requests);
  }
  return sum;
}

Requests peak_requests(std::span<const Container> containers) {
  Requests peak = lasting_requests(containers);
  Requests running;
  for (const auto& container : containers) {
    if (container.role == Role::init) peak = larger_of(peak, sum_of(running, container.requests));
    if (container.role == Role::restartable_init) running = sum_of(running, container.requests);
  }
  return peak;
}

void drop_grants(Pod& pod, std::string_view owner) {
  std::erase_if(pod.cpu, [&](const auto& grant) { return grant.owner == owner; });
  std::erase_if(pod.memory, [&](const auto& grant) { return grant.owner == owner; });
}

void drop_container(Pod& pod, std::string_view name) {
  drop_grants(pod, name);
  pod.memory_limits.erase(std::string{name});
  std::erase_if(pod.containers, [&](const auto& container) { return container.name == name; });
}

Requests larger_of(const Requests& a, const Requests& b) {
  return combine(a, b, [](auto x, auto y) { return std::max(x, y); });
}

Requests smaller_of(const Requests& a, const Requests& b) {
  Requests smaller = combine(a, b, [](auto x, auto y) { return std::min(x, y); });
  std::erase_if(smaller.memory, [&](const auto& pages) {
    return !a.memory.contains(pages.first) || !b.memory.contains(pages.first);
  });
  return smaller;
}

Requests stated_in_full(const Requests& requests) {
  return larger_of({.cpu = MilliCpu{}, .memory = {{ordinary_pages, Bytes{}}}}, requests);
}

bool outgrows(const Pod& pod, std::string_view owner, Resource resource, const Requests& asked) {
  if (resource == Resource::cpu) {
    const CpuGrant* held = pod.cpu_grant(owner);
    return held == nullptr || *asked.cpu > held->request;
  }
  const MemoryGrant* held = pod.memory_grant(owner);
  return held == nullptr || std::ranges::any_of(asked.memory, [&](const auto& pages) {
           return pages.second > amount_of(held->request, pages.first);
         });
}

}  // namespace qrmd
