#include "host/manifests/pod_spec.h"

#include "state/request.h"

namespace qrmd {
namespace {

struct Resources {
  ResourceList requests;
  ResourceList limits;
};

double amount_of(const ResourceList& list, const std::string& name) {
  const auto found = list.find(name);
  return found == list.end() ? 0 : found->second;
}

// Other keys are many and grow with each release, so only a near miss is taken for a mistake.
void reject_misspelling(const Yaml& map, std::string_view key) {
  for (const auto& entry : map.entries()) {
    if (same_but_for_case(entry.key, key) || edits_between(entry.key, key) > 2) continue;
    throw YamlFault{entry.line,
                    fmt::format("unknown key {}; the nearest is {}", quote(entry.key), key)};
  }
}

// A name without a domain is one of Kubernetes' own.
std::string resource_name(const Yaml::Entry& entry) {
  constexpr auto native = std::to_array<std::string_view>({"cpu", "memory", "ephemeral-storage"});
  if (entry.key.contains('/') || entry.key.starts_with("hugepages-")) return entry.key;
  const auto known = parse_choice(entry.key, native);
  if (!known) throw YamlFault{entry.line, fmt::format("the resource {}", known.error())};
  return std::string{native[*known]};
}

ResourceList read_resource_list(const Yaml& map) {
  ResourceList list;
  for (const auto& entry : map.entries()) {
    const std::string name = resource_name(entry);
    if (entry.value.is_null()) continue;
    const double amount = entry.value.as(quote(name), parse_quantity);
    Requests checked;
    if (const auto noted = read_request(name, amount, checked); !noted) {
      entry.value.fail(noted.error().message);
    }
    if (!list.emplace(name, amount).second) entry.value.fail(quote(name) + " was already set");
  }
  return list;
}

// "0.7" and "700m" are the same, but differ in binary.
bool exceeds(double a, double b) { return a > b * (1 + 1e-14); }

Resources read_resources(const Yaml& owner) {
  reject_misspelling(owner, "resources");
  const Yaml map = owner["resources"];
  for (const auto& entry : map.entries()) {
    constexpr auto keys = std::to_array<std::string_view>({"requests", "limits", "claims"});
    if (const auto key = parse_choice(entry.key, keys); !key) {
      throw YamlFault{entry.line, fmt::format("under resources, {}", key.error())};
    }
  }
  Resources resources{read_resource_list(map["requests"]), read_resource_list(map["limits"])};
  for (const auto& [name, limit] : resources.limits) {
    if (exceeds(amount_of(resources.requests, name), limit)) {
      map["requests"][name].fail(fmt::format("the request for {} is above its limit", quote(name)));
    }
  }
  return resources;
}

Requests to_requests(const ResourceList& list, Requests requests) {
  // Each amount was checked where its line was known.
  for (const auto& [name, amount] : list) read_request(name, amount, requests).value();
  return requests;
}

KubernetesQos qos_of(const std::vector<Resources>& all) {
  bool guaranteed = true;
  bool best_effort = true;
  for (const auto& resources : all) {
    for (const std::string name : {"cpu", "memory"}) {
      const double request = amount_of(resources.requests, name);
      const double limit = amount_of(resources.limits, name);
      guaranteed = guaranteed && limit > 0 && !exceeds(limit, request);
      best_effort = best_effort && request == 0 && limit == 0;
    }
  }
  if (best_effort) return KubernetesQos::best_effort;
  return guaranteed ? KubernetesQos::guaranteed : KubernetesQos::burstable;
}

// The most that the containers request at any one time.
double peak_request(const ManifestPod& pod, const std::string& name) {
  double running = 0;
  double peak = 0;
  for (const auto& container : pod.containers) {
    const double amount = amount_of(pod.resource_lists.at(container.name), name);
    peak = std::max(peak, running + amount);
    if (container.role != Role::init) running += amount;
  }
  return peak;
}

// Pod-level resources decide the QoS class alone.
void read_pod_resources(const Yaml& spec, ManifestPod& pod) {
  Resources resources = read_resources(spec);
  if (resources.requests.empty() && resources.limits.empty()) return;
  for (const std::string name : {"cpu", "memory"}) {
    const double peak = peak_request(pod, name);
    if (peak > 0 && !resources.limits.empty()) resources.requests.emplace(name, peak);
  }
  resources.requests.insert(resources.limits.begin(), resources.limits.end());
  for (const auto& [name, amount] : resources.requests) {
    if (exceeds(peak_request(pod, name), amount)) {
      spec["resources"].fail(
          fmt::format("the containers request more {} than the pod", quote(name)));
    }
    Requests checked;
    const auto noted = read_request(name, amount, checked);
    if (!noted) spec["resources"].fail(noted.error().message);
  }
  pod.total = to_requests(resources.requests, {});
  pod.description.qos = qos_of({resources});
}

void read_containers(const Yaml& spec, ManifestPod& pod) {
  reject_misspelling(spec, "initContainers");
  const auto inits = spec["initContainers"].items();
  const auto apps = spec["containers"].items();
  if (apps.empty()) spec.fail("the pod has no containers under spec.containers");
  if (inits.size() + apps.size() > most_containers) {
    spec.fail(fmt::format("the pod has more than {} containers", most_containers));
  }

  std::vector<Resources> all;
  const auto add = [&](const Yaml& container, Role role, std::size_t index) {
    const std::string name = read_name(container["name"], "the container's name");
    Resources& resources = all.emplace_back(read_resources(container));
    resources.requests.insert(resources.limits.begin(), resources.limits.end());
    if (!pod.resource_lists.emplace(name, resources.requests).second) {
      container["name"].fail(fmt::format("two containers are named {}", name));
    }
    const Requests nothing{MilliCpu{}, {{ordinary_pages, Bytes{}}}};
    pod.containers.push_back(
        {name, role, static_cast<std::uint32_t>(index), to_requests(resources.requests, nothing)});
  };
  for (std::size_t index = 0; index < inits.size(); ++index) {
    const bool restartable = same_word(inits[index]["restartPolicy"].text(), "Always");
    add(inits[index], restartable ? Role::restartable_init : Role::init, index);
  }
  for (std::size_t index = 0; index < apps.size(); ++index) add(apps[index], Role::sidecar, index);
  pod.description.qos = qos_of(all);

  const auto app_containers = std::span{pod.containers}.subspan(inits.size());
  auto main = app_containers.end();
  const auto& annotations = pod.description.annotations;
  if (const auto named = annotations.find("kubernetes.io/main-container-name");
      named != annotations.end()) {
    main = std::ranges::find(app_containers, trim(named->second), &Container::name);
  }
  (main == app_containers.end() ? app_containers.front() : *main).role = Role::main;
}

StringMap read_strings(const Yaml& metadata, std::string_view key) {
  reject_misspelling(metadata, key);
  const Yaml map = metadata[key];
  StringMap strings;
  for (const auto& entry : map.entries()) {
    if (entry.value.is_map() || entry.value.is_list()) {
      entry.value.fail(
          fmt::format("the value of {} must be text; put it in single quotes", quote(entry.key)));
    }
    strings.emplace(trim(entry.key), entry.value.text());
  }
  return strings;
}

}  // namespace

std::string read_name(const Yaml& name, std::string_view what) {
  if (name.is_null()) name.fail(fmt::format("{} is missing", what));
  return name.as(what, [](std::string_view text) { return parse_plain_name(text, 253); });
}

ManifestPod read_pod(const Yaml& pod) {
  ManifestPod read;
  read.description.labels = read_strings(pod["metadata"], "labels");
  read.description.annotations = read_strings(pod["metadata"], "annotations");
  const Yaml spec = pod["spec"];
  if (const Yaml priority = spec["priority"]; !priority.is_null()) {
    read.description.priority = static_cast<std::int32_t>(priority.as("priority", parse_int32));
  }
  read_containers(spec, read);
  read_pod_resources(spec, read);
  return read;
}

}  // namespace qrmd
