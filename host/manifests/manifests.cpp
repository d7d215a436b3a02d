#include "host/manifests/manifests.h"

#include <cctype>

#include "host/manifests/pod_spec.h"
#include "state/request.h"

namespace qrmd {
namespace {

// Aliases multiply a small file, so what the pods take in memory has its own limit.
constexpr std::size_t most_bytes = 256UL << 20;

struct Workload {
  std::string_view kind;
  std::string_view count;  // The key that says how many pods run at once.
};

constexpr auto workloads = std::to_array<Workload>({{"Deployment", "replicas"},
                                                    {"StatefulSet", "replicas"},
                                                    {"ReplicaSet", "replicas"},
                                                    {"ReplicationController", "replicas"},
                                                    {"DaemonSet", ""},
                                                    {"Job", "parallelism"},
                                                    {"CronJob", "parallelism"}});

std::size_t bytes_of(const ManifestPod& pod) {
  constexpr std::size_t each_entry = 128;
  std::size_t bytes = 1024 * (1 + pod.containers.size());
  for (const auto* map : {&pod.description.labels, &pod.description.annotations}) {
    for (const auto& [key, value] : *map) bytes += each_entry + key.size() + value.size();
  }
  for (const auto& [container, list] : pod.resource_lists) {
    for (const auto& [name, amount] : list) bytes += each_entry + name.size();
  }
  return bytes;
}

bool is_gone(const Yaml& object) {
  const std::string phase = object["status"]["phase"].text();
  return !object["metadata"]["deletionTimestamp"].text().empty() || same_word(phase, "Succeeded") ||
         same_word(phase, "Failed");
}

class Reader {
 public:
  Parsed<void> read_file(const std::string& file) {
    file_ = display_name(file);
    bool empty = true;
    auto done = read_yaml(file, [&](const Yaml& document) {
      empty = false;
      read(document, "");
    });
    if (empty) manifests_.notes.push_back(file_ + ": it holds no document");
    return done;
  }

  Manifests take() { return std::move(manifests_); }

 private:
  // The items of a PodList need not say that they are pods.
  void read(const Yaml& object, std::string_view implied_kind) {
    if (object.is_null()) return;
    if (object.is_list()) {
      for (const auto& item : object.items()) read(item, implied_kind);
      return;
    }
    const Yaml stated = object["kind"];
    const auto kind = stated.is_null() ? implied_kind : trim(stated.text());
    if (kind.empty()) object.fail("the document has no kind, such as Pod or Deployment");
    if (!std::ranges::all_of(kind, [](unsigned char letter) { return std::isalnum(letter); })) {
      stated.fail(fmt::format("{} is not a kind, such as Pod or Deployment", quote(kind)));
    }

    constexpr std::string_view list = "List";
    const auto stem = kind.substr(0, kind.size() - std::min(kind.size(), list.size()));
    const auto* const workload = std::ranges::find_if(
        workloads, [&](const Workload& known) { return same_word(known.kind, kind); });
    if (same_word(kind, "Pod")) {
      add(object, object, "");
    } else if (workload != workloads.end()) {
      read_workload(object, *workload);
    } else if (same_word(kind.substr(stem.size()), list)) {
      const Yaml items = object["items"];
      for (const auto& item : items.items()) read(item, stem);
    } else {
      note(object, fmt::format("skipped the kind {}, which holds no pod", quote(kind)));
    }
  }

  void read_workload(const Yaml& object, const Workload& workload) {
    const Yaml spec =
        workload.kind == "CronJob" ? object["spec"]["jobTemplate"]["spec"] : object["spec"];
    const Yaml stated = spec[workload.count];
    const auto count =
        stated.is_null() ? 1 : stated.as(workload.count, integer_in(0, std::int64_t{most_pods}));
    if (count == 0) note(object, fmt::format("skipped a {} that runs no pod", workload.kind));
    if (count > 1) {
      note(object, fmt::format("planned one of the {} pods of this {}", count, workload.kind));
    }
    if (count > 0) add(object, spec["template"], workload.kind);
  }

  void add(const Yaml& object, const Yaml& pod_template, std::string_view workload) {
    const Yaml metadata = object["metadata"];
    const bool generated = metadata["name"].is_null() && !metadata["generateName"].is_null();
    std::string name = read_name(metadata[generated ? "generateName" : "name"], "metadata.name");
    if (generated) name += fmt::to_string(++generated_names_);

    // A removal needs no more than a name.
    ManifestPod pod = is_gone(object) ? ManifestPod{.removed = true} : read_pod(pod_template);
    auto& description = pod.description;
    const Yaml name_space = metadata["namespace"];
    description.name_space =
        name_space.text().empty() ? "default" : read_name(name_space, "metadata.namespace");

    bytes_ += bytes_of(pod);
    if (bytes_ > most_bytes) {
      object.fail(fmt::format("the pods so far take more than {} MiB", most_bytes >> 20));
    }
    if (!pod.removed && !pod_template["spec"]["resourceClaims"].items().empty()) {
      note(object, fmt::format("planned {}/{} without its DRA claims; a container with a claim of "
                               "cpu.qrmd.io will run on that claim's CPUs, not on those shown",
                               description.name_space, name));
    }
    description.name = name;
    description.uid.text = fmt::format("{}/{}{}{}", description.name_space, name,
                                       workload.empty() ? "" : "/", workload);
    manifests_.pods.push_back(std::move(pod));
  }

  void note(const Yaml& object, std::string_view text) {
    manifests_.notes.push_back(fmt::format("{}:{}: {}", file_, object.line(), text));
  }

  Manifests manifests_;
  std::string file_;
  std::size_t bytes_ = 0;
  int generated_names_ = 0;
};

}  // namespace

std::expected<Manifests, std::string> read_manifests(const std::vector<std::string>& files) {
  Reader reader;
  for (const auto& file : files) {
    if (const auto read = reader.read_file(file); !read) return failure(read);
  }
  return reader.take();
}

}  // namespace qrmd
