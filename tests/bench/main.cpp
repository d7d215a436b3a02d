#include <fmt/format.h>

#include <cmath>
#include <set>

#include "tests/bench/bench.h"
#include "tests/support/machines.h"

namespace qrmd::bench {
namespace {

constexpr auto huge_machine = "pack:8 numa:4(memory=96GiB) l3:4 core:8 pu:2";
constexpr Size small{"10/16", sixteen_cpus, 10};
constexpr Size full{"250/384", large_machine, 250};
constexpr Size roomy{"250/2048", huge_machine, 250};
constexpr Size crowded{"2500/2048", huge_machine, 2500};
constexpr Size many_nodes{"100/256", "group:16 numa:4(memory=8GiB) pack:2 core:2 pu:1", 100};
constexpr Size this_machine{"250/real", "", 250};

struct Part {
  std::string name;
  void (*measure)(const Size&, Figures&);
  std::vector<Size> sizes{small, full, roomy, crowded};
};

// With three significant digits.
std::string cell(const Figures& figures, const std::string& row) {
  if (!figures.has(row)) return "";
  const double value = figures.median(row);
  const double decimals = std::clamp(2 - std::floor(std::log10(value)), 0.0, 4.0);
  return fmt::format("{:.{}f}", value, static_cast<int>(decimals));
}

void print_table(const Part& part) {
  std::vector<Figures> columns;
  std::vector<std::string> rows;
  for (const Size& size : part.sizes) {
    part.measure(size, columns.emplace_back());
    for (const auto& row : columns.back().rows()) {
      if (std::ranges::count(rows, row) == 0) rows.push_back(row);
    }
  }
  fmt::print("{:52}", part.name);
  for (const Size& size : part.sizes) fmt::print("{:>11}", size.title);
  for (const auto& row : rows) {
    fmt::print("\n  {:50}", row);
    for (const Figures& column : columns) fmt::print("{:>11}", cell(column, row));
  }
  fmt::print("\n\n");
}

int run(const std::set<std::string>& words) {
  std::vector<Part> parts{{"qrm", qrm_calls},
                          {"advice", advice},
                          {"nri", nri_calls},
                          {"commands", commands},
                          {"cluster", cluster},
                          {"idle", idle, {this_machine}},
                          {"placement", placement, {full, many_nodes, crowded}}};
  if (!words.empty()) std::erase_if(parts, [&](auto& part) { return !words.contains(part.name); });
  if (parts.size() < words.size()) {
    fmt::print(stderr, "Usage: qrmd_bench [qrm|advice|nri|commands|cluster|idle|placement]...\n");
    return 2;
  }
  fmt::print("Medians, in ms unless a row names its unit. Columns are pods/CPUs.\n\n");
  for (const Part& part : parts) {
    std::fflush(stdout);
    try {
      print_table(part);
    } catch (const Skipped& why) {
      fmt::print("{}: SKIPPED: {}\n\n", part.name, why.what());
    }
  }
  return 0;
}

}  // namespace
}  // namespace qrmd::bench

int main(int argc, char** argv) try {
  return qrmd::bench::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "qrmd_bench: %s\n", error.what());
  return 1;
}
