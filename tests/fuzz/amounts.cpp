#include "state/parsing.h"
#include "tests/fuzz/fuzz.h"

// Quantities, durations and CPU lists.
void qrmd::fuzz(std::string_view input) {
  if (const auto cpu = parse_cpu(input)) {
    require(cpu->value >= 0 && *cpu <= largest_cpu_request, "CPU is within its limits");
    require(parse_cpu(to_string(*cpu)) == *cpu, "CPU reads as it is printed");
  }
  if (const auto bytes = parse_bytes(input)) {
    require(bytes->value >= 0 && *bytes <= largest_memory_request, "memory is within its limits");
  }
  if (const auto duration = parse_duration(input)) {
    require(duration->count() >= 0, "no duration is negative");
  }
  if (const auto cpus = CpuSet::parse(input)) {
    require(CpuSet::parse(to_string(*cpus)) == *cpus, "a CPU list reads as it is printed");
  }
  const auto quoted = quote(input);
  require(std::ranges::none_of(quoted, [](unsigned char c) { return c < ' ' || c == 0x7f; }),
          "quoted text has no control characters");
}
