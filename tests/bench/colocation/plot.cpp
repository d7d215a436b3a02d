#include "tests/bench/colocation/results.h"

// Two panels of bars with a row for each scenario: the service's p99, and the idle CPU put to use.

namespace qrmd::colocation {
namespace {

constexpr double top = 56;
constexpr double row_height = 52;
constexpr double bar_height = 11;
constexpr double panel_width = 270;
constexpr std::array colours{"", "#999999", "#e69f00", "#cc79a7", "#0072b2"};  // By arm.

struct Panel {
  double left;
  std::string_view title;
  double target;
  double largest;  // A longer bar is cut off, and keeps its label.
  double (*value)(const Outcomes&, Arm);
  int decimals;

  double x(double amount) const { return left + panel_width * std::min(amount / largest, 1.0); }
};

std::string text(double x, double y, std::string_view words, int size = 12) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" font-size="{}">{}</text>)", x, y, size, words);
}

std::string bar(double x, double y, double width, Arm arm) {
  return fmt::format(R"(<rect x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{}" fill="{}"/>)", x, y,
                     width, bar_height - 1, colours.at(std::to_underlying(arm)));
}

void draw_panel(std::vector<std::string>& shapes, const Panel& panel, const Results& results) {
  const double height = row_height * static_cast<double>(results.scenarios.size());
  shapes.push_back(text(panel.left, top - 12, panel.title));
  shapes.push_back(fmt::format(R"(<path d="M{:.0f} {}v{}" stroke="#c00" stroke-dasharray="3"/>)",
                               panel.x(panel.target), top - 4, height));
  double row = top;
  for (const auto& [name, outcomes] : results.scenarios) {
    double y = std::exchange(row, row + row_height);
    for (const auto& [arm, outcome] : outcomes) {
      if (arm == Arm::alone) continue;
      const double value = panel.value(outcomes, arm);
      shapes.push_back(bar(panel.left, y, panel.x(value) - panel.left, arm));
      shapes.push_back(
          text(panel.x(value) + 3, y + 9, fmt::format("{:.{}f}", value, panel.decimals), 10));
      y += bar_height;
    }
  }
}

}  // namespace

std::string draw_plot(const Results& results) {
  std::vector<std::string> shapes;
  double x = 90;
  for (const Arm arm : arms) {
    if (arm == Arm::alone) continue;
    shapes.push_back(bar(x, 10, 14, arm) + text(x + 18, 19, to_string(arm)));
    x += 130;
  }
  double y = top;
  for (const auto& [name, outcomes] : results.scenarios) {
    shapes.push_back(text(8, std::exchange(y, y + row_height) + 26, name));
  }
  draw_panel(shapes, {90, "p99, times alone (less is better)", p99_target, 4, times_alone, 2},
             results);
  const auto idle_used = [](const Outcomes& outcomes, Arm arm) {
    return 100 * outcomes.at(arm).idle_cpu_used;
  };
  draw_panel(shapes, {420, "Idle CPU used, % (more is better)", 80, 100, idle_used, 0}, results);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif">)"
      "\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}\n</svg>\n",
      y, fmt::join(shapes, "\n"));
}

}  // namespace qrmd::colocation
