#pragma once

#include "state/request.h"

// DRA claims, for tests that start below the door.

namespace qrmd {

// So many CPUs of a domain, reserved for one pod.
inline Prepare preparation(const std::string& uid, const std::string& pod, const CpuSet& domain,
                           std::size_t cpus) {
  const DomainShare share{domain, cpus, cpus == domain.size(), "cpus", domain.list()};
  return {{.uid = {uid}, .name_space = "default", .name = uid, .pods = {{pod}}, .shares = {share}}};
}

// The pod's first container, as a runtime creates it with these claims.
inline Place on_claims(const Admit& admit, std::vector<ClaimUid> claims) {
  Place place{{admit.pod, admit.containers.front()}};
  place.intent.container.claims = std::move(claims);
  return place;
}

}  // namespace qrmd
