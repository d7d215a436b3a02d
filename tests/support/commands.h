#pragma once

#include <nlohmann/json.hpp>

#include "host/demo/child_process.h"
#include "host/scratch_folder.h"

namespace qrmd {

// What a program wrote, to either stream, and how it ended.
struct Ran {
  int status = 0;
  std::string output;

  nlohmann::json json() const { return nlohmann::json::parse(output); }
};

inline Ran run_program(std::vector<std::string> command) {
  const ScratchFolder folder;
  ChildProcess process{std::move(command), folder.path() / "output"};
  const int status = process.wait();
  return {status, process.output()};
}

}  // namespace qrmd
