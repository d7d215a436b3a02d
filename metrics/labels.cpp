#include "metrics/labels.h"

#include <algorithm>
#include <iterator>

namespace qrmd {

std::string label_text(std::string_view text) {
  const auto printable = [](char byte) { return byte >= ' ' && byte <= '~'; };
  return std::ranges::all_of(text, printable) ? std::string{text} : quote(text);
}

Label node_label(std::optional<NumaId> node) {
  return {"numa_node", node ? std::to_string(format_as(*node)) : "any"};
}

Labels pod_labels(const PodIntent& pod, Labels more) {
  Labels labels;
  labels.reserve(3 + more.size());
  labels.push_back({"namespace", label_text(pod.name_space)});
  labels.push_back({"pod", label_text(pod.name)});
  labels.push_back({"uid", label_text(pod.uid.text)});
  std::ranges::move(more, std::back_inserter(labels));
  return labels;
}

}  // namespace qrmd
