#include "host/advisor/cpu_advisor.pb.h"
#include "host/advisor/replies.h"
#include "tests/fuzz/fuzz.h"

// Protobuf's parser is not ours, so the input is text that stands for a reply, a line for each
// part:
//   block OWNER CONTAINER POOL NODE CPUS ID
//   knob POD CONTAINER NAME VALUE

namespace qrmd {
namespace {

std::int64_t take_number(std::string_view& line) {
  return std::strtoll(take(line, ' ').c_str(), nullptr, 10);
}

void add_block(std::string_view line, cpuadvisor::Advice& cpu) {
  auto& owner = (*cpu.mutable_owners())[take(line, ' ')];
  auto& entry = (*owner.mutable_entries())[take(line, ' ')];
  entry.set_pool(take(line, ' '));
  if (line.empty()) return;
  auto& block = *(*entry.mutable_nodes())[take_number(line)].add_blocks();
  block.set_cpus(static_cast<std::uint64_t>(take_number(line)));
  block.set_id(std::string{line});
}

void add_knob(std::string_view line, cpuadvisor::Advice& cpu, advisorsvc::Advice& memory) {
  const std::string pod = take(line, ' ');
  const std::string container = take(line, ' ');
  advisorsvc::Knobs knobs;
  const std::string name = take(line, ' ');
  (*knobs.mutable_values()->mutable_by_name())[name] = line;
  if (pod.empty()) {
    knobs.set_cgroup_path(container);
    *cpu.add_knobs() = *memory.add_knobs() = knobs;
  } else {
    (*(*memory.mutable_pods())[pod].mutable_containers())[container] = knobs;
  }
}

}  // namespace

void fuzz(std::string_view input) {
  cpuadvisor::Advice cpu;
  advisorsvc::Advice memory;
  while (!input.empty()) {
    const std::string text = take(input, '\n');
    std::string_view line = text;
    take(line, ' ') == "block" ? add_block(line, cpu) : add_knob(line, cpu, memory);
  }
  const Snapshot snapshot = busy_node().snapshot;
  for (const auto& reply : {read_reply(cpu, snapshot), read_reply(memory, snapshot)}) {
    if (reply) try_request(reply->advice);
  }
}

}  // namespace qrmd
