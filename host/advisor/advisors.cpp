#include "host/advisor/advisors.h"

#include <spdlog/spdlog.h>

#include "host/advisor/link.h"
#include "host/advisor/measuring.h"

namespace qrmd {
namespace {

struct RunningAdvisors final : Advisors {
  std::optional<Measuring> measuring;
  std::vector<std::unique_ptr<AdvisorLink>> links;
};

}  // namespace

std::expected<std::unique_ptr<Advisors>, std::string> Advisors::start(
    const AdvisorContext& context) {
  auto advisors = std::make_unique<RunningAdvisors>();
  for (const Resource resource : {Resource::cpu, Resource::memory}) {
    if (!context.config.advisor_dir.empty()) {
      auto link = AdvisorLink::start(context, resource);
      if (!link) return failure(link);
      advisors->links.push_back(std::move(*link));
    } else if (const auto expired = context.dispatcher.ask(Expire{resource}); !expired) {
      spdlog::warn("cannot drop the stored {} advice: {}", resource, expired.error().message);
    }
  }
  // A described machine is not the one that could be measured.
  if (context.config.topology.empty()) advisors->measuring.emplace(context, "/");
  return advisors;
}

}  // namespace qrmd
