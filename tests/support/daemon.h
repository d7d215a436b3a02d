#pragma once

#include <gmock/gmock.h>

#include <csignal>

#include "host/demo/local_daemon.h"
#include "host/qrm/kubelet.h"
#include "tests/support/eventually.h"
#include "tests/support/machines.h"
#include "tests/support/process_use.h"
#include "tests/support/rounds.h"

// The real daemon, with a kubelet at its sockets, and pods to send it.

namespace qrmd {

// A pod with one container, "main", written in Katalyst's dialect.
struct TestPod : ManifestPod {
  // `level` is such as "dedicated". The UID is the name.
  TestPod(const std::string& name, const std::string& level, double cpus, Bytes memory = gib(1)) {
    description = {.uid = {name}, .name_space = "default", .name = name};
    annotated("katalyst.kubewharf.io/qos_level", level + "_cores");
    lent_ = level == "reclaimed";
    with({"main", Role::main}, cpus, memory);
  }

  TestPod& annotated(const std::string& key, const std::string& value) {
    description.annotations[key] = value;
    return *this;
  }
  TestPod& bound() { return annotated(memory_enhancement, R"({"numa_binding": "true"})"); }
  TestPod& exclusive() {
    return annotated(memory_enhancement, R"({"numa_binding": "true", "numa_exclusive": "true"})");
  }
  TestPod& with(const Container& container, double cpus, Bytes memory) {
    const std::string prefix = lent_ ? "resource.katalyst.kubewharf.io/reclaimed_" : "";
    containers.push_back(container);
    resource_lists[container.name] = {
        {prefix + (lent_ ? "millicpu" : "cpu"), lent_ ? cpus * 1000 : cpus},
        {prefix + "memory", static_cast<double>(memory.value)}};
    return *this;
  }

  static constexpr auto memory_enhancement = "katalyst.kubewharf.io/memory_enhancement";

 private:
  bool lent_ = false;
};

template <class T>
T must(rpc::Outcome<T> outcome) {
  if (!outcome) throw std::runtime_error(to_string(outcome.error()));
  if constexpr (!std::is_void_v<T>) return std::move(*outcome);
}

// It names a port of this process, on which nothing listens.
inline std::string kubeconfig_of_no_server() {
  return fmt::format(R"(
current-context: c
contexts: [{{name: c, context: {{cluster: c, user: u}}}}]
users: [{{name: u, user: {{token: t}}}}]
clusters: [{{name: c, cluster: {{server: "{}"}}}}])",
                     url_of(free_address()));
}

// Starts on `sixteen_cpus` with CPUs 0 and 8 reserved. A fixture's constructor may change `flags`.
class DaemonTest : public testing::Test {
 protected:
  void SetUp() override { start(); }
  void TearDown() override {
    // Whatever a test sends, past a limit too, must fit under these caps.
    if (capped && started_ && daemon.process().running()) {
      EXPECT_LT(memory_of(daemon.process().id(), "VmHWM"), mib(256));
      EXPECT_LT(cpu_time_of(daemon.process().id()), std::chrono::seconds{30});
    }
    if (HasFailure()) std::cerr << "The daemon's log:\n" << daemon.process().output();
  }

  // Kills the daemon if it is running, and starts it on the same state with any new kubelet.
  void start() {
    started_ = true;
    if (const auto started = daemon.start(flag_words()); !started) {
      throw std::runtime_error(started.error());
    }
    if (flags.contains("--nri-socket")) return;
    kubelet.emplace(daemon.plugin_dir());
    must(kubelet->register_plugins());
  }

  std::vector<std::string> flag_words() const {
    std::vector<std::string> words;
    for (const auto& [flag, value] : flags) words.insert(words.end(), {flag, value});
    return words;
  }

  // Runs `qrmd uninstall` with the daemon's flags, and returns what it says.
  std::string uninstall(std::vector<std::string> words = {}) const {
    const auto more = flag_words();
    words.insert(words.begin(), {"./qrmd", "uninstall", "--state-dir", daemon.state_dir(),
                                 "--plugin-dir", daemon.plugin_dir()});
    words.insert(words.end(), more.begin(), more.end());
    const ScratchFolder folder;
    ChildProcess command{words, folder.path() / "log"};
    command.wait();
    return command.output();
  }

  // What the pod's main container is given on admission, and what it has now.
  qrm::Assignment admit(const ManifestPod& pod) { return must(kubelet->admit(pod)).at("main"); }
  qrm::Assignment now(const std::string& pod) { return node().at({pod}).at("main"); }
  std::map<PodUid, qrm::Assignments> node() { return must(kubelet->reconcile()); }

  bool serves_a_new_kubelet() const {
    return eventually(
        [&] { return qrm::Kubelet{daemon.plugin_dir()}.register_plugins().has_value(); });
  }

  Page get(const std::string& path) const { return fetch(daemon.address(), path).value(); }
  // The value of a series, written as on the page: qrmd_pods{qos="shared"}
  std::optional<double> metric(const std::string& series) const {
    const std::string page = get("/metrics").body;
    const auto line = page.find("\n" + series + " ");
    if (line == std::string::npos) return std::nullopt;
    return std::stod(page.substr(line + series.size() + 2));
  }

  StringMap flags{{"--topology", sixteen_cpus}, {"--reserved-cpus", "0,8"}};
  bool capped = !sanitized && !in_guest();
  LocalDaemon daemon{"./qrmd"};
  std::optional<qrm::Kubelet> kubelet;

 private:
  bool started_ = false;
};

}  // namespace qrmd
