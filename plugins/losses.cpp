#include "plugins/losses.h"

#include <fmt/ranges.h>

namespace qrmd {

std::string list_losses(std::span<const Dropped> losses) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> named;
  for (const auto& [pod, reason] : losses.first(std::min(losses.size(), most_named))) {
    const std::string name = pod.name.empty() ? pod.uid.text : pod.name_space + "/" + pod.name;
    named.push_back(fmt::format("pod {}: {}", quote(name), reason));
  }
  if (losses.size() > most_named)
    named.push_back(fmt::format("{} more", losses.size() - most_named));
  return fmt::to_string(fmt::join(named, "; "));
}

}  // namespace qrmd
