#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "metrics/labels.h"
#include "state/units.h"

namespace qrmd {

using Families = std::vector<prometheus::MetricFamily>;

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

  void move_to(Families& families) { families.push_back(std::move(family_)); }

 private:
  prometheus::MetricFamily family_;
};

}  // namespace qrmd
