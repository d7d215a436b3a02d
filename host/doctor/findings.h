#pragma once

#include <string>
#include <vector>

#include "host/config/config.h"

// The checks of `qrmd doctor`. None of them changes anything.

namespace qrmd::doctor {

enum class Verdict : std::uint8_t {
  ok,
  skipped,  // It does not apply under this configuration.
  warning,  // qrmd would run, and do less.
  failed,   // qrmd would not start, or not place pods.
};
constexpr auto names_of(Verdict /*unused*/) {
  return std::to_array<std::string_view>({"ok", "skipped", "warning", "failed"});
}

struct Finding {
  std::string check;
  Verdict verdict{};
  std::string seen;
  std::string remedy;  // Never empty for a warning or a failure.
};
using Findings = std::vector<Finding>;

// The kernel, capabilities, sensors and cgroups.
Findings examine_kernel(const Config& config, const Machine& machine);
// Folders, sockets and the kubelet's files, and any daemon that already runs on them.
Findings examine_node(const Config& config, const Machine& machine);
// The API server, our rights there, and the runtime's version as it is told there.
Findings examine_cluster(const Config& config);

// `runtime` is as a Node's status has it, such as "containerd://2.1.4".
Finding judge_runtime(std::string_view runtime);

// The first three numbers in a text such as "6.1.0-18-amd64". Those that it lacks are 0.
using Version = std::array<unsigned, 3>;
Version version_in(std::string_view text);

}  // namespace qrmd::doctor
