#include "host/nri/connection.h"
#include "tests/fuzz/fuzz.h"

// The first byte tells in what pieces the rest arrives.
void qrmd::fuzz(std::string_view input) {
  if (input.empty()) return;
  const std::size_t piece = 1U + static_cast<unsigned char>(input.front());
  input.remove_prefix(1);

  const nri::Frame sent{.stream = 1, .body = std::string{input}};
  require(nri::FrameReader{}.feed(encode(sent)) == std::vector{sent}, "a frame reads as written");

  const auto whole = nri::FrameReader{}.feed(input);
  std::vector<nri::Frame> frames;
  nri::FrameReader reader;
  for (std::size_t at = 0; at < input.size(); at += piece) {
    const auto more = reader.feed(input.substr(at, piece));
    require(more || !whole, "the pieces fail only where the whole does");
    if (!more) return;
    frames.insert(frames.end(), more->begin(), more->end());
  }
  require(whole == frames, "the pieces read as the whole does");
  for (const auto& frame : frames) {
    std::ignore = read_call(frame);
    std::ignore = read_answer(frame);
  }
}
