#pragma once

#include <chrono>
#include <thread>

namespace qrmd {

// Whether the condition comes to hold, within a time that only a fault would take.
template <class Condition>
[[nodiscard]] bool eventually(Condition holds) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

}  // namespace qrmd

// Shows the last value if it never comes to be the one expected.
#define EXPECT_BECOMES(actual, expected) \
  EXPECT_TRUE(qrmd::eventually([&] { return (actual) == (expected); })) << "It is " << (actual)
