#include "metrics/allocation_series.h"

#include "metrics/gauge_series.h"
#include "state/claimants.h"
#include "state/domains.h"
#include "state/headroom.h"
#include "state/placement.h"

namespace qrmd {
namespace {

constexpr std::array classes{QosClass::dedicated, QosClass::shared, QosClass::reclaimed,
                             QosClass::system};

Label class_label(QosClass qos) { return {"qos", std::string{to_string(qos)}}; }

MilliCpu count(const CpuSet& cpus) { return whole_cpus(cpus.size()); }

void add_nodes(const Snapshot& snapshot, Families& families) {
  GaugeSeries cpus{"qrmd_numa_cpus", "The CPUs of a NUMA node, by what they are used for."};
  GaugeSeries memory{"qrmd_numa_memory_bytes",
                     "The memory of a NUMA node, by what it is used for."};
  const Machine& machine = snapshot.machine();
  const CpuSet pooled = free_cpus(snapshot);
  for (const NumaNode& node : machine.topology.nodes()) {
    const Label where = node_label(node.id);
    cpus.add({where, {"use", "reserved"}}, count(node.cpus - machine.usable));
    cpus.add({where, {"use", "dedicated"}}, count((node.cpus & machine.usable) - pooled));
    cpus.add({where, {"use", "pooled"}}, count(node.cpus & pooled));

    Pages allocatable = machine.allocatable(node.id);
    Pages left = free_memory(snapshot, node.id);
    for (const auto& [size, total] : node.memory) {
      const Label pages{"pages", size == ordinary_pages ? "ordinary" : to_string(size)};
      memory.add({where, pages, {"use", "reserved"}}, total - allocatable[size]);
      memory.add({where, pages, {"use", "bound"}}, allocatable[size] - left[size]);
      memory.add({where, pages, {"use", "free"}}, left[size]);
    }
  }
  cpus.move_to(families);
  memory.move_to(families);
}

// Sums by node and class. Every pair has a series, so that none comes and goes with the pods.
template <class Unit>
class ClassSums {
 public:
  explicit ClassSums(const Topology& topology) {
    for (const QosClass qos : classes) {
      sums_[{std::nullopt, qos}] = {};
      for (const NumaId id : topology.node_ids()) sums_[{id, qos}] = {};
    }
  }

  void add(std::optional<NumaId> node, QosClass qos, Unit amount) { sums_[{node, qos}] += amount; }
  void add_request(const NodeSet& nodes, QosClass qos, Unit amount) {
    add(nodes.size() == 1 ? std::optional{nodes.front()} : std::nullopt, qos, amount);
  }

  void move_to(Families& families, GaugeSeries gauge) const {
    for (const auto& [key, sum] : sums_) {
      gauge.add({node_label(key.first), class_label(key.second)}, sum);
    }
    gauge.move_to(families);
  }

 private:
  std::map<std::pair<std::optional<NumaId>, QosClass>, Unit> sums_;
};

void add_classes(const Snapshot& snapshot, Families& families) {
  const Topology& topology = snapshot.topology();
  std::map<QosClass, double> pod_counts;
  ClassSums<MilliCpu> cpus{topology};
  ClassSums<Bytes> memory{topology};
  const auto add_owned = [&](const CpuSet& owned) {
    for (const CpuId cpu : owned) {
      cpus.add(topology.node_of(cpu), QosClass::dedicated, whole_cpus(1));
    }
  };
  add_owned(cpus_in_claims(snapshot));
  snapshot.pods().for_each([&](const Pod& pod) {
    ++pod_counts[pod.rules().qos];
    add_owned(pod.cpus());  // Containers of one pod may reuse each other's CPUs.
    for (const CpuGrant& grant : pod.cpu) {
      if (grant.cpus.empty()) cpus.add_request(grant.nodes, grant.qos, grant.request);
    }
    for (const MemoryGrant& grant : pod.memory) {
      const auto charges = charges_of(snapshot, pod, grant);
      for (const auto& [id, pages] : charges) memory.add(id, grant.qos, ordinary(pages));
      if (charges.empty()) memory.add_request(grant.nodes, grant.qos, ordinary(grant.request));
    }
  });

  GaugeSeries pods{"qrmd_pods", "Pods in the ledger."};
  for (const QosClass qos : classes) pods.add({class_label(qos)}, pod_counts[qos]);
  pods.move_to(families);
  cpus.move_to(families, {"qrmd_granted_cpus", "CPUs that a class owns or requests on a node."});
  memory.move_to(families,
                 {"qrmd_granted_memory_bytes", "Memory that a class holds or requests on a node."});
}

void add_pools(const Snapshot& snapshot, Families& families) {
  GaugeSeries sizes{"qrmd_pool_cpus", "The CPUs of a pool."};
  GaugeSeries requests{"qrmd_pool_requested_cpus", "What the pods of a shared pool request."};
  const auto labels = [](std::string_view name, std::optional<NumaId> node) {
    return Labels{{"pool", label_text(name)}, node_label(node)};
  };
  sizes.add(labels(reserve_pool, {}), count(snapshot.settings().reserved_cpus));
  sizes.add(labels(reclaim_pool, {}), count(reclaim_cpus(snapshot)));
  for (const auto& [id, pool] : snapshot.pools->shared) {
    sizes.add(labels(id.name, id.node), count(pool.cpus));
  }
  for (const auto& [id, load] : snapshot.tally().pools) {
    requests.add(labels(id.name, id.node), load.requested);
  }
  sizes.move_to(families);
  requests.move_to(families);
}

void add_headroom(const Snapshot& snapshot, Families& families) {
  const auto add = [&](GaugeSeries gauge, const auto& headroom) {
    for (const auto& [id, amount] : headroom) gauge.add({node_label(id)}, amount);
    gauge.move_to(families);
  };
  add({"qrmd_headroom_cpus", "CPUs that the reclaimed pods of a node may request in all."},
      cpu_headroom(snapshot));
  add({"qrmd_headroom_memory_bytes",
       "Memory that the reclaimed pods of a node may request in all."},
      memory_headroom(snapshot));
}

void add_containers(const Snapshot& snapshot, Families& families) {
  GaugeSeries cpus{"qrmd_container_cpus", "The CPUs that a container may run on."};
  GaugeSeries memory{"qrmd_container_memory_bytes",
                     "The memory that a container was admitted with."};
  snapshot.pods().for_each([&](const Pod& pod) {
    for (const Container& container : pod.containers) {
      const auto labels = [&](QosClass qos, Label placement) {
        return pod_labels(
            pod.intent,
            {{"container", label_text(container.name)}, class_label(qos), std::move(placement)});
      };
      if (const auto set = cpus_of(snapshot, pod, container.name)) {
        // A pool's list would start a new series for each of its pods whenever it changed.
        const CpuGrant& grant = *pod.cpu_grant(container.name);
        cpus.add(labels(grant.qos, {"cpus", grant.cpus.list()}), count(*set));
      }
      const MemoryGrant* held = pod.memory_grant(container.name);
      if (held != nullptr && !container.requests.memory.empty()) {
        memory.add(labels(held->qos, {"numa_nodes", held->nodes.list()}),
                   ordinary(container.requests.memory));
      }
    }
  });
  cpus.move_to(families);
  memory.move_to(families);
}

void add_claims(const Snapshot& snapshot, Families& families) {
  const Topology& topology = snapshot.topology();
  GaugeSeries claims{"qrmd_claim_cpus", "The CPUs of a prepared DRA claim."};
  for (const auto& [uid, claim] : snapshot.claims()) {
    claims.add({{"namespace", label_text(claim.name_space)},
                {"claim", label_text(claim.name)},
                {"uid", label_text(uid.text)},
                {"l3_domains", domain_names(topology, claim.cpus)},
                {"cpus", claim.cpus.list()}},
               count(claim.cpus));
  }
  GaugeSeries domains{"qrmd_dra_domain_cpus", "The CPUs of an L3 domain that are for DRA claims."};
  const CpuSet claimed = cpus_in_claims(snapshot);
  const CpuSet unclaimed = cpus_for_claims(snapshot) - claimed;
  for (const CpuSet& domain : domains_of(topology, snapshot.settings().dra_cpus)) {
    const Label name{"l3_domain", domain_names(topology, domain)};
    domains.add({name, {"use", "claimed"}}, count(domain & claimed));
    domains.add({name, {"use", "free"}}, count(domain & unclaimed));
  }
  claims.move_to(families);
  domains.move_to(families);
}

}  // namespace

Families allocation_series(const Snapshot& snapshot) {
  Families families;
  for (const auto add :
       {add_nodes, add_classes, add_pools, add_headroom, add_containers, add_claims}) {
    add(snapshot, families);
  }
  return families;
}

}  // namespace qrmd
