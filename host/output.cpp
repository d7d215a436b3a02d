#include "host/output.h"

#include <CLI/App.hpp>
#include <cstdio>

#include "state/descriptor.h"

namespace qrmd {

void add_output_flag(CLI::App& command, std::string& form) {
  form = "text";
  command.add_option("-o,--output", form, "The form of the report")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->capture_default_str();
}

int print_result(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size();
  if (written && std::fflush(stdout) == 0) return 0;
  return print_error(system_failure("cannot write the report").error());
}

int print_error(std::string_view why, int status) {
  fmt::print(stderr, "qrmd: {}\n", why);
  return status;
}

}  // namespace qrmd
