#include <nlohmann/json.hpp>

#include "host/simulate/plan.h"
#include "host/status/description.h"
#include "host/status/drawing.h"
#include "state/placement.h"

namespace qrmd {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Step& step) {
  Json json{{"pod", step.pod},
            {"namespace", step.name_space},
            {"action", to_string(step.action)},
            {"admitted", !step.refusal},
            {"reason", step.refusal ? step.refusal->message : ""}};
  if (step.refusal) json["cause"] = to_string(step.refusal->cause);
  return json;
}

Json describe(const std::vector<Seat>& seats) {
  Json json = Json::array();
  for (const auto& seat : seats) {
    json.push_back(
        {{"name", seat.container}, {"cpus", seat.cpus.list()}, {"mems", seat.mems.list()}});
  }
  return json;
}

Json describe(const SeatingPlan& plan, const Pod& pod) {
  Json json{{"name", pod.intent.name},
            {"namespace", pod.intent.name_space},
            {"class", to_string(pod.rules().qos)},
            {"containers", describe(plan.running(pod))}};
  if (!plan.finished(pod).empty()) json["initContainers"] = describe(plan.finished(pod));
  for (const auto& domain : claimed_domains(plan.snapshot().topology(), pod)) {
    json["l3Domains"].push_back({{"id", format_as(domain.front())}, {"cpus", domain.list()}});
  }
  return json;
}

}  // namespace

std::string to_json(const SeatingPlan& plan) {
  Json json{{"steps", Json::array()}, {"pods", Json::array()}};
  for (const auto& step : plan.steps()) json["steps"].push_back(describe(step));
  for (const Pod* pod : status::pods_by_age(plan.snapshot()))
    json["pods"].push_back(describe(plan, *pod));
  return json.dump(2) + "\n";
}

std::string to_text(const SeatingPlan& plan) {
  std::string text = status::draw_allocation(status::describe_node(plan.snapshot())) + "\n";
  std::size_t refused = 0;
  for (const auto& step : plan.steps()) {
    if (!step.refusal) continue;
    ++refused;
    text += fmt::format("Refused to {} {}/{}: {}\n", step.action, step.name_space, step.pod,
                        step.refusal->message);
  }
  return text +
         fmt::format("Steps: {} done, {} refused.\n", plan.steps().size() - refused, refused);
}

}  // namespace qrmd
