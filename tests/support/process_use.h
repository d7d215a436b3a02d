#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

#include "metrics/kernel_file.h"
#include "state/units.h"

// What a running process has used. Both throw if it has ended.

namespace qrmd {

inline std::chrono::duration<double> cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("the process has ended");
  }
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

// `figure` is a row of its status, such as "VmRSS".
inline Bytes memory_of(pid_t process, const std::string& figure) {
  auto text = read_kernel_file(fmt::format("/proc/{}/status", process)).value();
  std::ranges::replace(text, '\t', ' ');
  return {number_after(text, figure + ":").value() << 10};
}

}  // namespace qrmd
