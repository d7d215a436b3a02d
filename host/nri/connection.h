#pragma once

#include <expected>
#include <string>
#include <vector>

#include "host/nri/frames.h"
#include "host/rpc/status.h"
#include "state/descriptor.h"

namespace qrmd::nri {

// A call's or an answer's message, as bytes.
using Payload = std::string;

struct Call {
  std::string method;
  Payload payload;
};

// A plugin's first call.
Call registration();

rpc::Outcome<Call> read_call(const Frame& frame);
rpc::Outcome<Payload> read_answer(const Frame& frame);

// Either end of an NRI socket that does not block. After an error it is of no more use.
class Connection {
 public:
  explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  // The frames that have come, without waiting for more.
  std::expected<std::vector<Frame>, std::string> receive();

  // These two wait a few seconds at most for a peer that does not read.
  std::expected<void, std::string> call(Lane lane, Call call);
  std::expected<void, std::string> answer(const Frame& call, rpc::Outcome<Payload> outcome);

 private:
  std::expected<void, std::string> send(const Frame& frame);

  Descriptor socket_;
  FrameReader reader_;
  std::uint32_t next_stream_ = 1;
};

}  // namespace qrmd::nri
