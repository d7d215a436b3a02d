#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "state/text.h"

namespace google::protobuf {
class MessageLite;
}

namespace qrmd::rpc {

using Message = google::protobuf::MessageLite;

// gRPC's status codes, with their numbers.
enum class Code : std::uint8_t {
  ok,
  cancelled,
  unknown,
  invalid_argument,
  deadline_exceeded,
  not_found,
  already_exists,
  permission_denied,
  resource_exhausted,
  failed_precondition,
  aborted,
  out_of_range,
  unimplemented,
  internal,
  unavailable,
  data_loss,
  unauthenticated,
};
constexpr auto names_of(Code /*unused*/) {
  return std::to_array<std::string_view>(
      {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
       "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
       "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
       "UNAUTHENTICATED"});
}
constexpr std::string_view to_string(Code code) { return qrmd::to_string(code); }

struct Status {
  using Prints = void;
  Code code = Code::ok;
  std::string message;

  friend std::string to_string(const Status& status) {
    return fmt::format("{}: {}", status.code, status.message);
  }
};

template <class T = void>
using Outcome = std::expected<T, Status>;

}  // namespace qrmd::rpc
