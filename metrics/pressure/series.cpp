#include "metrics/pressure/series.h"

#include "metrics/gauge_series.h"

namespace qrmd {
namespace {

using prometheus::MetricType;

double seconds(std::chrono::duration<double> time) { return time.count(); }

Labels victim_labels(const Pod& pod, NumaId node, Stall stall) {
  return pod_labels(pod.intent, {node_label(node), {"stall", std::string{to_string(stall)}}});
}

void count(prometheus::MetricFamily& family, Labels labels, double value) {
  family.metric.push_back({.label = std::move(labels), .counter = {value}});
}

prometheus::ClientMetric::Histogram histogram_of(const Losses& losses) {
  prometheus::ClientMetric::Histogram histogram{.sample_sum = seconds(losses.waited)};
  for (const auto& [bound, waits] : losses.waits) {
    histogram.sample_count += waits;
    histogram.bucket.push_back({histogram.sample_count,
                                bound ? seconds(*bound) : std::numeric_limits<double>::infinity()});
  }
  return histogram;
}

void add_losses(const Snapshot& snapshot, const SensorReadings& readings, Families& families) {
  prometheus::MetricFamily waits{"qrmd_cpu_wait_seconds",
                                 "How long a protected pod's tasks waited for a CPU.",
                                 MetricType::Histogram};
  prometheus::MetricFamily stalled{
      "qrmd_stalled_seconds_total",
      "Time that a protected pod lost behind reclaimed pods, or in reclaiming memory.",
      MetricType::Counter};
  for (const auto& [uid, by_node] : readings.losses) {
    const Pod* pod = snapshot.pods().find(uid);
    if (pod == nullptr) continue;
    for (const auto& [node, losses] : by_node) {
      waits.metric.push_back({.label = pod_labels(pod->intent, {node_label(node)}),
                              .histogram = histogram_of(losses)});
      count(stalled, victim_labels(*pod, node, Stall::cpu_wait), seconds(losses.behind_reclaimed));
      count(stalled, victim_labels(*pod, node, Stall::reclaim), seconds(losses.in_reclaim));
    }
  }
  families.push_back(std::move(waits));
  families.push_back(std::move(stalled));
}

void add_verdicts(const Snapshot& snapshot, const PressureReport& report, Families& families) {
  prometheus::MetricFamily alarms{"qrmd_pressure_total",
                                  "Times that a protected pod was a victim, by offender.",
                                  MetricType::Counter};
  for (const auto& [complaint, times] : report.complaints) {
    const Pod* victim = snapshot.pods().find(complaint.victim);
    const Pod* offender = complaint.offender ? snapshot.pods().find(*complaint.offender) : nullptr;
    if (victim == nullptr || (complaint.offender && offender == nullptr)) continue;
    Labels labels = victim_labels(*victim, complaint.node, complaint.stall);
    for (const auto& [name, value] :
         offender == nullptr ? Labels{} : pod_labels(offender->intent)) {
      labels.push_back({"offender_" + name, value});
    }
    count(alarms, std::move(labels), static_cast<double>(times));
  }
  families.push_back(std::move(alarms));

  GaugeSeries levels{"qrmd_suppression_level",
                     "The share of its CPUs' time that is withheld from a reclaimed pod."};
  snapshot.pods().for_each([&](const Pod& pod) {
    if (pod.rules().qos != QosClass::reclaimed) return;
    const auto held = report.suppressions.find(pod.intent.uid);
    levels.add(pod_labels(pod.intent), held == report.suppressions.end() ? 0 : held->second.level);
  });
  levels.move_to(families);
}

void add_sensor(const PressureReport& report, Families& families) {
  GaugeSeries sensor{"qrmd_pressure_sensor",
                     "The sensor in use: 1 while it works, and 0 while it rests."};
  sensor.add({{"kind", std::string{to_string(report.sensor)}}}, report.readings.active ? 1 : 0);
  sensor.move_to(families);
  GaugeSeries watched{"qrmd_pressure_watched_pods", "Pods whose cgroups the sensor knows."};
  watched.add({}, static_cast<double>(report.watched_pods));
  watched.move_to(families);
  if (report.sensor != SensorKind::ebpf) return;

  prometheus::MetricFamily runs{"qrmd_probe_runs_total",
                                "Runs of an eBPF program, while the kernel times them.",
                                MetricType::Counter};
  prometheus::MetricFamily time{"qrmd_probe_seconds_total", "The time that those runs took.",
                                MetricType::Counter};
  for (const auto& [program, cost] : report.readings.costs) {
    count(runs, {{"program", program}}, static_cast<double>(cost.runs));
    count(time, {{"program", program}}, seconds(cost.time));
  }
  prometheus::MetricFamily lost{"qrmd_probe_alarms_lost_total",
                                "Alarms that found the ring buffer full.", MetricType::Counter};
  count(lost, {}, static_cast<double>(report.readings.lost_alarms));
  families.insert(families.end(), {runs, time, lost});
}

}  // namespace

Families pressure_series(const Snapshot& snapshot, const PressureReport& report) {
  Families families;
  add_losses(snapshot, report.readings, families);
  add_verdicts(snapshot, report, families);
  add_sensor(report, families);
  return families;
}

}  // namespace qrmd
