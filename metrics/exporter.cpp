#include "metrics/exporter.h"

#include <prometheus/text_serializer.h>

#include "metrics/allocation_series.h"
#include "metrics/families.h"
#include "metrics/gauge_series.h"

namespace qrmd {

Exporter::Exporter(Dispatcher& dispatcher, prometheus::Registry& registry,
                   const Readiness& readiness, const Start& start)
    : dispatcher_(dispatcher),
      registry_(registry),
      readiness_(readiness),
      refusals_(counter_family(registry, "qrmd_refusals_total", "Requests that were refused.")),
      restarts_(counter_family(registry, "qrmd_actor_restarts_total",
                               "Times that an actor failed and was started again.")) {
  // A counter that starts at zero shows its first rise.
  for (const auto cause : names_of(Cause{})) refusals_.Add({{"reason", std::string{cause}}});
  for (const auto& actor : start.actors) restarts_.Add({{"actor", actor}});
  gauge_family(registry, "qrmd_grants_dropped_at_start",
               "Stored grants that the machine could no longer honour when qrmd started.")
      .Add({})
      .Set(static_cast<double>(start.dropped_grants));
  dispatcher_.observe(*this);
}

std::string Exporter::scrape(const prometheus::Collectable* more) const {
  auto families = allocation_series(*dispatcher_.snapshot());
  GaugeSeries degraded{"qrmd_degraded", "1 for each part that qrmd is doing without."};
  for (const auto& [component, why] : readiness_.notes()) {
    degraded.add({{"component", component}}, 1);
  }
  degraded.move_to(families);
  std::ranges::move(registry_.Collect(), std::back_inserter(families));
  if (more != nullptr) std::ranges::move(more->Collect(), std::back_inserter(families));
  return prometheus::TextSerializer{}.Serialize(families);
}

void Exporter::refused(const PodIntent& /*pod*/, const Refusal& refusal) {
  refusals_.Add({{"reason", std::string{to_string(refusal.cause)}}}).Increment();
}

void Exporter::restarted(std::string_view actor) {
  restarts_.Add({{"actor", std::string{actor}}}).Increment();
}

}  // namespace qrmd
