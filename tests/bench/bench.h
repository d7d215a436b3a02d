#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace qrmd::bench {

// A simulated machine, and how many pods are on it.
struct Size {
  const char* title;
  const char* topology;
  int pods;
};

// One column of a table. Each row is the median of what was noted under its name.
class Figures {
 public:
  using Clock = std::chrono::steady_clock;

  void note(const std::string& row, double value) {
    if (!samples_.contains(row)) rows_.push_back(row);
    samples_[row].push_back(value);
  }
  void note(const std::string& row, Clock::duration taken) {
    note(row, std::chrono::duration<double, std::milli>{taken}.count());
  }
  void time(const std::string& row, const auto& work) {
    const auto start = Clock::now();
    work();
    note(row, Clock::now() - start);
  }

  const std::vector<std::string>& rows() const { return rows_; }
  bool has(const std::string& row) const { return samples_.contains(row); }
  double median(const std::string& row) const {
    auto sorted = samples_.at(row);
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 2];
  }

 private:
  std::vector<std::string> rows_;
  std::map<std::string, std::vector<double>> samples_;
};

// Thrown by a part that cannot run on this machine.
struct Skipped : std::runtime_error {
  using runtime_error::runtime_error;
};

void qrm_calls(const Size& size, Figures& figures);
void advice(const Size& size, Figures& figures);
void nri_calls(const Size& size, Figures& figures);
void commands(const Size& size, Figures& figures);
void cluster(const Size& size, Figures& figures);
void idle(const Size& size, Figures& figures);
void placement(const Size& size, Figures& figures);

}  // namespace qrmd::bench
