#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace qrmd {

// The median of many durations, in microseconds.
class Timing {
 public:
  void add(const auto& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    note(std::chrono::steady_clock::now() - start);
  }
  void note(std::chrono::duration<double, std::micro> taken) { samples_.push_back(taken.count()); }
  double median() {
    std::ranges::sort(samples_);
    return samples_.at(samples_.size() / 2);
  }

 private:
  std::vector<double> samples_;
};

}  // namespace qrmd
