#include "host/migration/takeover.h"

#include "plugins/owner.h"
#include "plugins/recovery.h"
#include "plugins/roster.h"

namespace qrmd {
namespace {

using Entry = KatalystState::Entry;

Result<> check_place(const Topology& topology, const CpuSet& cpus, const NodeSet& nodes) {
  if (topology.cpus().contains(cpus) && topology.node_ids().contains(nodes)) return {};
  return refuse(Cause::invalid, "it has {}, which this machine lacks",
                topology.cpus().contains(cpus)
                    ? fmt::format("NUMA nodes {}", nodes - topology.node_ids())
                    : fmt::format("CPUs {}", cpus - topology.cpus()));
}

// Sidecars repeat their main container's place.
const Entry& main_of(const std::vector<Entry>& entries) {
  const auto main = std::ranges::find(entries, Role::main,
                                      [](const Entry& entry) { return entry.container.role; });
  return main == entries.end() ? entries.front() : *main;
}

Result<> copy_cpus(const Topology& topology, const Entry& main, Pod& pod) {
  const Rules& rules = pod.rules();
  CpuGrant grant{.qos = rules.qos, .request = *requests_of(pod, "").cpu};
  if (rules.qos == QosClass::dedicated) {
    if (main.cpus.empty()) return refuse(Cause::invalid, "it is dedicated, but has no CPUs");
    grant.cpus = grant.original = main.cpus;
    grant.nodes = topology.nodes_of(main.cpus);
    if (grant.request == MilliCpu{}) grant.request = whole_cpus(main.cpus.size());
  } else if (rules.bound() && rules.qos != QosClass::system) {
    const bool hinted = !main.bound_to.empty() || rules.qos == QosClass::reclaimed;
    grant.nodes = hinted ? main.bound_to : topology.nodes_of(main.cpus);
    if (grant.nodes.size() > 1) {
      return refuse(Cause::invalid, "it is bound to nodes {}, and not to one", grant.nodes);
    }
  }
  pod.cpu.push_back(std::move(grant));
  return {};
}

void copy_memory(const Entry& main, Pod& pod) {
  const Rules& rules = pod.rules();
  // An exclusive pod's entry shows all that its nodes have, and not what it asked for.
  if (rules.binding == Binding::exclusive) {
    (*container_for(pod, main.container))->requests.memory = {
        {ordinary_pages, ordinary(pod.intent.total.memory)}};
  }
  MemoryGrant grant{.qos = rules.qos, .request = requests_of(pod, "").memory};
  if (rules.qos == QosClass::reclaimed) {
    if (rules.bound()) grant.nodes = main.bound_to;
  } else if (rules.binding != Binding::none && rules.qos != QosClass::system) {
    grant.nodes = main.mems;
    if (rules.binding != Binding::exclusive) grant.charges = main.charges;
  }
  pod.memory.push_back(std::move(grant));
}

Result<Pod> copy_pod(const Snapshot& ledger, const KatalystState::Entries& entries, Time now) {
  const auto intent = read_intent(main_of(entries.cpu.empty() ? entries.memory : entries.cpu).pod,
                                  ledger.machine());
  auto pod = intent ? pod_for(ledger, *intent, now) : failure(intent);
  if (!pod) return pod;
  pod->intent.total = intent->total;
  for (const auto* file : {&entries.cpu, &entries.memory}) {
    for (const Entry& entry : *file) {
      const auto present = check_place(ledger.topology(), entry.cpus, entry.mems | entry.bound_to);
      const auto container = present ? container_for(*pod, entry.container) : failure(present);
      if (!container) return failure(container);
      (*container)->requests = larger_of((*container)->requests, entry.container.requests);
    }
  }
  if (!entries.memory.empty()) copy_memory(main_of(entries.memory), *pod);
  if (entries.cpu.empty()) return pod;
  const auto copied = copy_cpus(ledger.topology(), main_of(entries.cpu), *pod);
  return copied ? pod : failure(copied);
}

Result<> copy_container(Snapshot& ledger, const KubeletState& kubelet, const ContainerId& id,
                        Time now) {
  const CpuSet& cpus = kubelet.cpus.at(id);
  const auto bound = kubelet.mems.find(id);
  const NodeSet mems = bound == kubelet.mems.end() ? NodeSet{} : bound->second;
  if (auto present = check_place(ledger.topology(), cpus, mems); !present) return present;
  if (cpus.empty() || id.name.empty() || cpus.meets(kubelet.default_cpus)) {
    return refuse(Cause::invalid, "the CPUs of container {} are not its own", quote(id.name));
  }
  if (const CpuSet sold = cpus & ledger.settings().dra_cpus; !sold.empty()) {
    return refuse(Cause::cpu, "its CPUs {} lie in dra.domains", sold);
  }
  const auto intent = PodIntent{.uid = id.pod,
                                .rules = {.qos = QosClass::dedicated,
                                          .binding = Binding::local,
                                          .ownership = Ownership::container,
                                          .topology_policy = ledger.settings().topology_policy,
                                          .topology_scope = ledger.settings().topology_scope}};
  auto pod = pod_for(ledger, intent, now);
  const auto container = pod ? container_for(*pod, {id.name}) : failure(pod);
  if (!container) return failure(container);

  Requests& requests = (*container)->requests;
  requests.cpu = whole_cpus(cpus.size());
  pod->cpu.push_back(
      {id.name, QosClass::dedicated, *requests.cpu, ledger.topology().nodes_of(cpus), cpus, cpus});
  if (!mems.empty()) {
    requests.memory = kubelet.memory.at(id);
    // The kubelet does not say how much lies on each node. The review spreads what one cannot hold.
    pod->memory.push_back(
        {id.name, QosClass::dedicated, requests.memory, mems, {{mems.front(), requests.memory}}});
  }
  ledger.put(std::move(*pod));
  return {};
}

// The same review as at any start, but a loss is a refusal.
Result<Snapshot> all_or_none(const Policies& policies, const Snapshot& copied,
                             std::vector<Dropped> losses) {
  auto [kept, dropped] = recover(policies, copied);
  std::ranges::move(dropped, std::back_inserter(losses));
  if (losses.empty()) return std::move(kept);
  return refuse(Cause::fixed, "{}", list_losses(losses));
}

}  // namespace

Result<Snapshot> take_over(const Policies& policies, const Snapshot& empty,
                           const KatalystState& katalyst, Time now) {
  Snapshot copied = empty.propose();
  std::vector<Dropped> losses;
  for (const auto& [uid, entries] : katalyst.pods) {
    if (auto pod = copy_pod(copied, entries, now)) {
      copied.put(std::move(*pod));
    } else {
      const PodDescription& named =
          (entries.cpu.empty() ? entries.memory : entries.cpu).front().pod;
      losses.push_back({{uid, named.name_space, named.name}, pod.error().message});
    }
  }
  return all_or_none(policies, copied, std::move(losses));
}

Result<Snapshot> take_over(const Policies& policies, const Snapshot& empty,
                           const KubeletState& kubelet, Time now) {
  Snapshot copied = empty.propose();
  std::vector<Dropped> losses;
  for (const auto& [id, cpus] : kubelet.cpus) {
    const auto done = copy_container(copied, kubelet, id, now);
    if (!done) losses.push_back({{id.pod}, done.error().message});
  }
  return all_or_none(policies, copied, std::move(losses));
}

}  // namespace qrmd
