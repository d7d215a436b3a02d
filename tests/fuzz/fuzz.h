#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "state/records.h"
#include "tests/support/test_node.h"

// Each file here is one libFuzzer program. Besides not crashing, what a parser accepts must be
// something that the rest of qrmd can act on and store.

namespace qrmd {

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", what);
  std::abort();
}

// The text before the next `separator`, which is taken off the input.
inline std::string take(std::string_view& input, char separator) {
  const auto part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(input.size(), part.size() + 1));
  return std::string{part};
}

// A file in memory that holds the input, until the next call.
std::string as_file(std::string_view input);

// Sixteen CPUs with a pod of each class: db, web, near and batch.
TestNode busy_node();

// Every pod can be stored, and has CPUs.
void check(const Snapshot& snapshot);
// Carries the request out on the busy node, if the policies take it, and checks what that leaves.
void try_request(const Request& request);

}  // namespace qrmd
