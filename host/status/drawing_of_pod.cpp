#include <nlohmann/json.hpp>

#include "host/status/drawing.h"
#include "state/units.h"

namespace qrmd::status {
namespace {

using Json = nlohmann::json;

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string listed(const Json& rules) {
  std::string list;
  for (const auto& [name, value] : rules.items()) {
    list += fmt::format("{}{}={}", list.empty() ? "" : ", ", name, plain(value));
  }
  return list;
}

std::string verdict(const Json& pod, const Style& style) {
  const std::string state = plain(pod.at("state"));
  const Tone tone = state == "placed" ? Tone::green : state == "removed" ? Tone::faint : Tone::red;
  const std::string name_space = plain(pod.at("namespace"));
  std::string lines =
      wrap("Pod:    ", (name_space.empty() ? "" : name_space + "/") + plain(pod.at("name")));
  lines += wrap("UID:    ", plain(pod.at("uid")));
  lines += "State:  " + style(tone, state);
  lines += pod.contains("admitted") ? ", since " + plain(pod["admitted"]) + "\n" : "\n";
  if (pod.contains("rules")) lines += wrap("Rules:  ", listed(pod["rules"]));
  if (pod.contains("throttle")) {
    lines += wrap(style(Tone::yellow, "Now:    "), throttle_in_words(pod["throttle"]));
  }
  for (const Json& note : pod.at("notes")) lines += wrap("Note:   ", plain(note));
  for (const Json& uid : pod.at("earlierUids")) {
    lines += wrap("Note:   ", "An earlier pod of this name has the UID " + plain(uid));
  }
  return lines;
}

std::string keys(const Json& pod, const Style& style) {
  if (!pod.contains("keys")) return "";
  std::string lines;
  for (const Json& key : pod["keys"]) {
    lines += wrap("  ", fmt::format("{} {}: {}", plain(key.at("source")), plain(key.at("key")),
                                    plain(key.at("value"))));
    if (key.contains("fault")) {
      lines += wrap("    " + style(Tone::red, "is refused: "), plain(key["fault"]));
    } else if (key.at("gave").empty()) {
      lines += "    " + style(Tone::faint, "adds no rule") + "\n";
    } else {
      lines += wrap("    " + style(Tone::cyan, "gives "), listed(key["gave"]));
    }
  }
  return lines.empty() ? "  It has no key of any dialect, so the node's defaults hold.\n" : lines;
}

std::string containers(const Json& pod, const Style& /*style*/) {
  std::string lines;
  for (const Json& container : pod.at("containers")) {
    lines += wrap(
        "  ", fmt::format("{}: {}, requests {:g} CPUs and {}", plain(container.at("name")),
                          plain(container.at("class")), container.at("requestedCpus").get<double>(),
                          Bytes{container.at("requestedMemory").get<std::int64_t>()}));
    for (const auto& [label, key] :
         {std::pair{"CPUs", "cpus"}, {"Pool", "pool"}, {"Mems", "mems"}, {"Why", "why"}}) {
      if (!container.contains(key)) continue;
      lines += wrap(fmt::format("    {:<6}", label), plain(container[key]));
    }
  }
  return lines;
}

std::string events(const Json& pod, const Style& style) {
  std::vector<Row> rows;
  for (const Json& event : pod.at("events")) {
    std::string message = plain(event.at("message"));
    const std::string kind = plain(event.at("kind"));
    if (const auto count = event.at("count").get<std::uint64_t>(); count > 1) {
      const double lost = 1000 * event.value("lostSeconds", 0.0);
      message += fmt::format(" ({} times{})", count,
                             lost > 0 ? fmt::format(", {:.1f} ms in all", lost) : "");
    }
    const bool calm = kind == "granted" || kind == "moved" || kind == "removed";
    rows.push_back({"", age(event.at("secondsAgo").get<std::int64_t>()) + " ago",
                    calm ? kind : style(Tone::yellow, kind), std::move(message)});
  }
  return table(rows, {0, 10, 10});
}

}  // namespace

std::string draw_explanation(const Json& pod, const Style& style) {
  std::string text = verdict(pod, style);
  for (const auto& [title, draw] : {std::pair{"How it was read", &keys},
                                    {"Where it runs", &containers},
                                    {"What happened", &events}}) {
    const std::string body = draw(pod, style);
    if (!body.empty()) text += "\n" + style(Tone::bold, title) + "\n" + body;
  }
  return text;
}

}  // namespace qrmd::status
