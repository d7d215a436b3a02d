#pragma once

// What the server and the client share. Only they include it, since it brings in gRPC.

#include <google/protobuf/message_lite.h>
#include <grpc/grpc.h>
#include <grpcpp/support/byte_buffer.h>

#include <mutex>

#include "host/rpc/status.h"

namespace qrmd::rpc {

// gRPC would otherwise stop and start its threads as the last user goes and the next one comes.
inline void keep_grpc_running() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

inline grpc::ByteBuffer to_buffer(const Message& message) {
  grpc_slice bytes = grpc_slice_malloc(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  const grpc::Slice slice{bytes, grpc::Slice::STEAL_REF};
  return {&slice, 1};
}

// A received message in one piece.
class Received {
 public:
  explicit Received(const grpc::ByteBuffer& buffer) {
    if (!buffer.TrySingleSlice(&slice_).ok()) std::ignore = buffer.DumpToSingleSlice(&slice_);
  }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(slice_.begin()), slice_.size()};
  }

 private:
  grpc::Slice slice_;
};

}  // namespace qrmd::rpc
