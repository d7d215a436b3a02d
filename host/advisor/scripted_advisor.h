#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "state/advice.h"

namespace qrmd {

// One piece of advice. Reserved and dedicated CPUs, and each container's pool, stay as they are.
struct Script {
  // CPUs by pool and NUMA node, where -1 is anywhere. With no pools the advice has no layout.
  std::map<std::string, std::map<std::int64_t, std::uint64_t>> pools;
  StringMap cpu_knobs;
  StringMap memory_knobs;
  std::map<ContainerId, StringMap> container_knobs;  // For memory.
};

// Plays both external advisors on their real sockets, for the demo, tests and benchmarks.
// Thread-safe.
class ScriptedAdvisor {
 public:
  enum class Mode : std::uint8_t { polled, streaming };

  static std::expected<std::unique_ptr<ScriptedAdvisor>, std::string> start(
      const std::filesystem::path& dir, Mode mode);
  virtual ~ScriptedAdvisor() = default;

  // Polled, it gives this answer from now on. Streaming, it waits for both streams, asks for the
  // checkpoint and pushes once; false means that it could not.
  virtual bool give(const Script& script) = 0;
  // Leaves every call unanswered until it is next given a script.
  virtual void hang() = 0;

  // The containers that it has been told of.
  virtual std::set<ContainerId> known(Resource resource) const = 0;
  virtual std::size_t unanswered_calls() const = 0;
};

}  // namespace qrmd
