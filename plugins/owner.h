#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "state/pod.h"

// What the owner of a grant asks for, whether it is one container or the whole pod.

namespace qrmd {

// Whether the owner is an init container that ends before the pod's later containers start.
bool is_init(const Pod& pod, std::string_view owner);

// Whether the owner's request is about the other's grant.
bool stands_for(const Pod& pod, std::string_view owner, std::string_view other);

QosClass class_of(const Pod& pod, std::string_view owner);
Requests requests_of(const Pod& pod, std::string_view owner);

// What the containers that last as long as the pod request together.
Requests lasting_requests(std::span<const Container> containers);
// The most that they request at any one time, while the pod starts or afterwards.
Requests peak_requests(std::span<const Container> containers);

// Each amount is the larger, or the smaller, of the two.
Requests larger_of(const Requests& a, const Requests& b);
Requests smaller_of(const Requests& a, const Requests& b);
// The same, with a zero for CPU or memory where it names none.
Requests stated_in_full(const Requests& requests);

// Whether the owner has no grant of the resource, or asks for more than it was granted.
bool outgrows(const Pod& pod, std::string_view owner, Resource resource, const Requests& asked);

// The owner's grant, added if it has none.
template <class Grant>
Grant& grant_for(std::vector<Grant>& grants, std::string_view owner) {
  const auto found = std::ranges::find(grants, owner, &Grant::owner);
  return found != grants.end() ? *found : grants.emplace_back(Grant{.owner = std::string{owner}});
}

void drop_grants(Pod& pod, std::string_view owner);
// The container, and the grants and the limit that are its own.
void drop_container(Pod& pod, std::string_view name);

// Drops the grants in which `fault_in` finds a fault, and returns a report on each.
template <class Grant, class Fault>
std::vector<std::string> drop_faulty(std::vector<Grant>& grants, Resource resource,
                                     Fault fault_in) {
  std::vector<std::string> reports;
  std::vector<Grant> kept;
  for (Grant grant : grants) {
    const std::string fault = fault_in(grant);
    if (fault.empty()) {
      kept.push_back(std::move(grant));
    } else {
      const auto whose = grant.owner.empty() ? "the pod" : "container " + quote(grant.owner);
      reports.push_back(fmt::format("the {} grant of {} is dropped: {}", resource, whose, fault));
    }
  }
  grants = std::move(kept);
  return reports;
}

}  // namespace qrmd
