#pragma once

#include <array>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

// NRI's framing: ttrpc frames on two lanes, which are multiplexed over one socket. No I/O.

namespace qrmd::nri {

// Named after the side that is called on it.
enum class Lane : std::uint8_t { plugin = 1, runtime = 2 };

struct Frame {
  enum class Kind : std::uint8_t { call = 1, answer = 2 };

  Lane lane = Lane::plugin;
  std::uint32_t stream = 0;  // An answer repeats its call's.
  Kind kind = Kind::call;
  std::string body;

  bool operator==(const Frame&) const = default;
};

// ttrpc's own limit, in either direction.
constexpr std::size_t largest_body = 4 << 20;

std::string encode(const Frame& frame);

// Takes a socket's bytes in pieces of any size. It holds at most one unfinished frame for each
// lane, and skips lanes and kinds of frame that it does not know.
class FrameReader {
 public:
  // The frames that these bytes complete. After an error the stream cannot be read further.
  std::expected<std::vector<Frame>, std::string> feed(std::string_view bytes);

 private:
  std::expected<void, std::string> feed_lane(Lane lane, std::string_view bytes,
                                             std::vector<Frame>& frames);

  struct Unfinished {
    std::string header;
    std::string body;
  };

  std::string header_;  // Of the present piece of a lane.
  std::size_t left_ = 0;
  std::array<Unfinished, 2> lanes_;
};

}  // namespace qrmd::nri
