#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

namespace qrmd {

std::string as_file(std::string_view input) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == ssize(input),
          "the input can be written");
  return fmt::format("/proc/self/fd/{}", file);
}

TestNode busy_node() {
  static const TestNode busy = [] {
    TestNode node{sixteen_cpus, "0,8"};
    for (const auto& admit : {pod("db", bound_dedicated(), 2), pod("web", shared(), 1),
                              pod("near", bound_shared(), 1), pod("batch", reclaimed(), 1)}) {
      require(node.apply(admit) == "ok", "the first pods fit");
    }
    return node;
  }();
  return busy;
}

void check(const Snapshot& snapshot) {
  snapshot.pods().for_each([&](const Pod& pod) {
    require(from_record<Pod>(to_record(pod)) == pod, "a pod is stored whole");
    for (const auto& container : pod.containers) {
      const auto cpus = cpus_of(snapshot, pod, container.name);
      require(!cpus || !cpus->empty(), "every container has a CPU");
    }
  });
}

void try_request(const Request& request) {
  TestNode node = busy_node();
  if (node.apply(request) != "ok") return;
  check(node.snapshot);
  require(node.cpus("db") == busy_node().cpus("db") || std::holds_alternative<CpuAdvice>(request),
          "a dedicated pod keeps its CPUs");
}

}  // namespace qrmd

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  spdlog::set_level(spdlog::level::off);
  qrmd::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
