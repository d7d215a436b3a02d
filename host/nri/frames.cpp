#include "host/nri/frames.h"

#include <fmt/format.h>

#include <utility>

namespace qrmd::nri {
namespace {

constexpr std::size_t piece_header = 8;   // Lane and length.
constexpr std::size_t frame_header = 10;  // Length, stream, kind and flags.
constexpr std::size_t largest_piece = frame_header + largest_body;
// A runtime reads the start of each frame into a buffer of this size, and fails on a larger piece.
constexpr std::size_t largest_first_piece = 4096;

void append_number(std::string& bytes, std::size_t number) {
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
}

std::uint32_t number_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(offset, 4))
    number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::string_view take(std::string_view& bytes, std::size_t most) {
  const std::string_view taken = bytes.substr(0, most);
  bytes.remove_prefix(taken.size());
  return taken;
}

// Moves bytes over until `into` has that size, and says whether it has.
bool fill(std::string& into, std::size_t size, std::string_view& bytes) {
  into += take(bytes, size - into.size());
  return into.size() == size;
}

std::unexpected<std::string> too_large(std::size_t size, std::size_t limit) {
  return std::unexpected(fmt::format("a frame has {} bytes, and the limit is {}", size, limit));
}

}  // namespace

std::string encode(const Frame& frame) {
  std::string whole;
  whole.reserve(frame_header + frame.body.size());
  append_number(whole, frame.body.size());
  append_number(whole, frame.stream);
  whole.append({static_cast<char>(frame.kind), '\0'}).append(frame.body);

  std::string pieces;
  pieces.reserve(whole.size() + 2 * piece_header);
  for (std::string_view rest = whole; !rest.empty();) {
    const auto piece = take(rest, pieces.empty() ? largest_first_piece : largest_piece);
    append_number(pieces, std::to_underlying(frame.lane));
    append_number(pieces, piece.size());
    pieces += piece;
  }
  return pieces;
}

std::expected<std::vector<Frame>, std::string> FrameReader::feed(std::string_view bytes) {
  std::vector<Frame> frames;
  while (!bytes.empty()) {
    if (left_ == 0) {
      if (header_.size() == piece_header) header_.clear();
      if (!fill(header_, piece_header, bytes)) break;
      left_ = number_at(header_, 4);
      if (left_ > largest_piece) return too_large(left_, largest_piece);
    }
    const auto piece = take(bytes, left_);
    left_ -= piece.size();
    const std::uint32_t lane = number_at(header_, 0);
    if (lane == 0 || lane > lanes_.size()) continue;
    const auto fed = feed_lane(static_cast<Lane>(lane), piece, frames);
    if (!fed) return std::unexpected(fed.error());
  }
  return frames;
}

std::expected<void, std::string> FrameReader::feed_lane(Lane lane, std::string_view bytes,
                                                        std::vector<Frame>& frames) {
  auto& [header, body] = lanes_.at(std::to_underlying(lane) - 1U);
  while (fill(header, frame_header, bytes)) {
    const std::size_t size = number_at(header, 0);
    if (size > largest_body) return too_large(size, largest_body);
    if (!fill(body, size, bytes)) break;
    Frame frame{lane, number_at(header, 4), static_cast<Frame::Kind>(header[8]),
                std::exchange(body, {})};
    if (frame.kind == Frame::Kind::call || frame.kind == Frame::Kind::answer) {
      frames.push_back(std::move(frame));
    }
    header.clear();
  }
  return {};
}

}  // namespace qrmd::nri
