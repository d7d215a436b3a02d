#pragma once

#include <prometheus/metric_family.h>

#include <algorithm>
#include <string>
#include <vector>

#include "state/units.h"

namespace qrmd {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// The format escapes quotes and line ends, but would pass a terminal's escapes through.
inline std::string label_text(std::string_view name) {
  const auto printable = [](char byte) { return byte >= ' ' && byte <= '~'; };
  return std::ranges::all_of(name, printable) ? std::string{name} : quote(name);
}

// The series of one gauge, as they are at the moment of a scrape.
class GaugeSeries {
 public:
  GaugeSeries(std::string name, std::string help)
      : family_{std::move(name), std::move(help), prometheus::MetricType::Gauge} {}

  void add(Labels labels, double value) {
    auto& series = family_.metric.emplace_back();
    series.label = std::move(labels);
    series.gauge.value = value;
  }
  void add(Labels labels, MilliCpu cpu) {
    add(std::move(labels), static_cast<double>(cpu.value) / 1000);
  }
  void add(Labels labels, Bytes bytes) { add(std::move(labels), static_cast<double>(bytes.value)); }

  void move_to(std::vector<prometheus::MetricFamily>& families) {
    families.push_back(std::move(family_));
  }

 private:
  prometheus::MetricFamily family_;
};

}  // namespace qrmd
