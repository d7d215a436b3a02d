#pragma once

#include <map>
#include <string>
#include <vector>

#include "state/intent.h"

namespace qrmd {

// What the scheduler gave a DRA claim out of one L3 domain.
struct DomainShare {
  CpuSet among;  // The CPUs behind the device.
  std::size_t cpus = 0;
  bool whole = false;  // It has the L3 to itself.
  // The kubelet wants these names back.
  std::string request;
  std::string device;
  std::string share_id;

  bool operator==(const DomainShare&) const = default;
};

// A prepared DRA claim. It owns its CPUs whether or not a container runs on them.
struct ResourceClaim {
  ClaimUid uid;
  std::string name_space;
  std::string name;
  std::vector<PodUid> pods;  // Only these may use it.
  std::vector<DomainShare> shares;
  CpuSet cpus;

  bool operator==(const ResourceClaim&) const = default;
};

using ResourceClaims = std::map<ClaimUid, ResourceClaim>;

}  // namespace qrmd
