#include "host/nri/requests.h"

#include <algorithm>

#include "host/nri/api.pb.h"
#include "state/dialects/dialects.h"
#include "state/parsing.h"

namespace qrmd::nri {
namespace {

constexpr std::size_t longest_name = 256;
constexpr std::size_t most_claims = 256;  // In one container.
// The kubelet's bounds. The least stands for no request.
constexpr std::int64_t least_shares = 2;
constexpr std::int64_t most_shares = 262'144;

bool is_name(const std::string& text) { return !text.empty() && text.size() <= longest_name; }

StringMap to_map(const google::protobuf::RepeatedPtrField<wire::Entry>& entries) {
  StringMap map;
  for (const auto& entry : entries) map.insert_or_assign(entry.key(), entry.value());
  return map;
}

// Such as "/kubepods/burstable/pod1f3c" or "kubepods-burstable-pod1f3c.slice".
std::optional<KubernetesQos> qos_of(std::string_view cgroup_parent) {
  const auto tree = cgroup_parent.rfind("kubepods");
  if (tree == std::string_view::npos) return std::nullopt;
  const std::string_view below = cgroup_parent.substr(tree);
  if (below.contains("besteffort")) return KubernetesQos::best_effort;
  return below.contains("burstable") ? KubernetesQos::burstable : KubernetesQos::guaranteed;
}

// The kubelet rounds down when it makes shares of a request, so rounding up gives it back exactly.
// Above 256 CPUs only the quota tells.
MilliCpu cpu_of(const wire::Resources::Cpu& cpu) {
  const std::int64_t shares = std::min(cpu.shares().value(), most_shares);
  if (shares <= least_shares) return {};
  const MilliCpu request{(shares * 1000 + 1023) / 1024};
  if (shares < most_shares || cpu.period().value() <= 0) return request;
  const auto limit =
      to_cpu(static_cast<double>(cpu.quota().value()) / static_cast<double>(cpu.period().value()));
  return std::max(request, limit.value_or(request));
}

Bytes bytes_of(std::int64_t limit) {
  return std::clamp(Bytes{limit}, Bytes{}, largest_memory_request);
}

// A runtime writes 2Mi as "2MB", and lists every size that the machine has.
Pages huge_pages_of(const wire::Resources& resources) {
  Pages pages;
  for (const auto& entry : resources.huge_pages()) {
    std::string size = entry.page_size();
    if (size.ends_with('B')) size.back() = 'i';
    const Bytes page = parse_bytes(size).value_or(ordinary_pages);
    if (page != ordinary_pages && entry.limit() > 0) pages[page] = bytes_of(entry.limit());
  }
  return pages;
}

// CDI has given the container a variable for each claim. Anyone can set one, so only the name
// counts. A Service named qrmd-claim gives each pod of its namespace variables that name no UID.
std::vector<ClaimUid> claims_of(const wire::Container& container) {
  constexpr std::string_view prefix = "QRMD_CLAIM_";
  std::vector<ClaimUid> claims;
  for (const std::string& variable : container.env()) {
    if (!variable.starts_with(prefix) || claims.size() == most_claims) continue;
    std::string uid = variable.substr(0, variable.find('=')).substr(prefix.size());
    std::ranges::replace(uid, '_', '-');
    const bool hexadecimal = uid.find_first_not_of("0123456789abcdef-") == std::string::npos;
    if (is_name(uid) && hexadecimal) claims.push_back({std::move(uid)});
  }
  std::ranges::sort(claims);
  claims.erase(std::ranges::unique(claims).begin(), claims.end());
  return claims;
}

// Any tenant can wear the label.
bool is_qrmd(const PodDescription& pod, const Settings& settings) {
  const auto program = pod.labels.find("app.kubernetes.io/name");
  return program != pod.labels.end() && program->second == "qrmd" &&
         std::ranges::count(settings.system_namespaces, pod.name_space) > 0;
}

}  // namespace

bool is_nameable(const wire::Sandbox& sandbox) {
  return is_name(sandbox.uid()) && is_name(sandbox.name()) && is_name(sandbox.name_space()) &&
         sandbox.id().size() <= longest_name;
}

bool is_nameable(const wire::Container& container) {
  return is_name(container.id()) && is_name(container.name());
}

Sandbox read_sandbox(const wire::Sandbox& sandbox, const Machine& machine,
                     status::History& history) {
  const PodDescription description{.uid = {sandbox.uid()},
                                   .name_space = sandbox.name_space(),
                                   .name = sandbox.name(),
                                   .labels = to_map(sandbox.labels()),
                                   .annotations = to_map(sandbox.annotations()),
                                   .qos = qos_of(sandbox.os().cgroup_parent())};
  history.describe(description);
  Sandbox read{.id = sandbox.id(),
               .pod = {description.uid, description.name_space, description.name},
               .guaranteed = description.qos == KubernetesQos::guaranteed,
               .is_qrmd = is_qrmd(description, machine.settings),
               .has_process = sandbox.pid() != 0};
  if (auto intent = read_intent(description, machine)) {
    read.pod = std::move(*intent);
  } else {
    read.fault = std::move(intent.error());
  }
  // A total in an annotation is the tenant's word, and must not win it CPUs that no scheduler
  // counted.
  if (read.pod.rules.qos != QosClass::reclaimed) read.pod.total = {};

  const wire::Resources& total = sandbox.os().total();
  if (const MilliCpu cpu = cpu_of(total.cpu()); cpu.value > 0) read.total.cpu = cpu;
  if (read.guaranteed && total.memory().limit().value() > 0) {
    read.total.memory[ordinary_pages] = bytes_of(total.memory().limit().value());
  }
  return read;
}

Instance read_instance(const wire::Container& container) {
  const wire::Resources& resources = container.os().resources();
  Instance instance{.id = container.id(),
                    .name = container.name(),
                    .created = Time{std::chrono::seconds{container.created_at() / std::nano::den}},
                    .claims = claims_of(container),
                    .huge_pages = huge_pages_of(resources),
                    .pin = {CpuSet::parse(resources.cpu().cpus()).value_or(CpuSet{}),
                            NodeSet::parse(resources.cpu().mems()).value_or(NodeSet{})}};
  resize(instance, resources);
  return instance;
}

void resize(Instance& instance, const wire::Resources& resources) {
  const auto& cpu = resources.cpu();
  if (cpu.shares().value() != 0) instance.cpu = cpu_of(cpu);
  if (const auto limit = resources.memory().limit().value(); limit != 0) {
    instance.memory_limit = bytes_of(limit);
  }
}

}  // namespace qrmd::nri
