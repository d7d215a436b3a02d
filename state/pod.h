#pragma once

#include <string>
#include <vector>

#include "state/intent.h"

namespace qrmd {

// A grant's owner is a container's name, or empty where the whole pod owns it.

struct CpuGrant {
  std::string owner;
  QosClass qos = QosClass::shared;
  MilliCpu request;
  NodeSet nodes;    // Empty while it floats.
  CpuSet cpus;      // Only dedicated owners have their own.
  CpuSet original;  // Those promised at admission, which a shrink gives up last.

  bool operator==(const CpuGrant&) const = default;
};

struct MemoryGrant {
  std::string owner;
  QosClass qos = QosClass::shared;
  Pages request;
  NodeSet nodes;                    // Empty while it floats.
  std::map<NumaId, Pages> charges;  // What it takes from each node's allocatable memory.

  bool operator==(const MemoryGrant&) const = default;
};

// A pod in the ledger: its metadata once, beside each policy's grants.
struct Pod {
  PodIntent intent;
  std::uint64_t serial = 0;  // Rises with each admission, so it tells apart two lives of one UID.
  Time admitted;
  std::vector<Container> containers;
  std::vector<CpuGrant> cpu;
  std::vector<MemoryGrant> memory;
  std::map<std::string, Bytes, std::less<>> memory_limits;  // By container, from an advisor.

  const Rules& rules() const { return intent.rules; }
  const Container* container(std::string_view name) const;
  // Whether the container has been admitted for the resource. No name stands for the whole pod.
  bool asked_for(Resource resource, std::string_view container) const;
  // The owner of the grants that serve this container.
  std::string_view owner_for(std::string_view container) const {
    return rules().ownership == Ownership::pod ? std::string_view{} : container;
  }
  const CpuGrant* cpu_grant(std::string_view container) const;
  const MemoryGrant* memory_grant(std::string_view container) const;
  // The dedicated CPUs of all its grants.
  CpuSet cpus() const;
  // The nodes that its grants are tied to. Empty for a floating pod.
  NodeSet nodes() const;

  bool operator==(const Pod&) const = default;
};

Bytes amount_of(const Pages& pages, Bytes page_size);
inline Bytes ordinary(const Pages& pages) { return amount_of(pages, ordinary_pages); }

}  // namespace qrmd
