#include "host/status/service.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "host/status/control.h"
#include "host/status/explanation.h"
#include "host/supervisor/observers.h"
#include "state/wall_clock.h"

namespace qrmd::status {
namespace {

constexpr auto page_html =
#include "host/status/page/index.html.inc"
    ;
constexpr auto page_css =
#include "host/status/page/page.css.inc"
    ;
constexpr auto page_script =
#include "host/status/page/page.js.inc"
    ;

}  // namespace

Service::Service(const Context& context, const std::filesystem::path& state_dir)
    : context_(context),
      chronicler_(context.supervisor, history_),
      listener_(control_socket(state_dir), [this](const Descriptor& client) {
        call_out([&] { answer_client(client, std::bind_front(&Service::answer, this)); });
      }) {
  for (const auto& [pod, why] : context.supervisor.dropped_at_start()) {
    history_.note(pod, {Kind::dropped, "qrmd restarted and could not keep a grant: " + why},
                  wall_clock());
  }
  if (const auto started = listener_.start(); !started) {
    const auto why = started.error() + "; `qrmd status` and `qrmd explain` will not work";
    spdlog::warn("control: {}", why);
    context.readiness.degraded("control", why);
  }
}

std::function<void(const Pressure&)> Service::witness() {
  return [this](const Pressure& pressure) {
    chronicler_.pressed(pressure, context_.pressure.suppressions());
  };
}

Routes Service::with_page(Routes routes) const {
  const auto file = [](const char* body, const char* type) {
    return [=] { return Page{body, 200, fmt::format("text/{}; charset=utf-8", type)}; };
  };
  routes["/"] = file(page_html, "html");
  routes["/page.css"] = file(page_css, "css");
  routes["/page.js"] = file(page_script, "javascript");
  routes["/node.json"] = [this] {
    const Json node =
        describe_node(*context_.supervisor.snapshot(), conditions(), Audience::anyone);
    return Page{node.dump(), 200, "application/json"};
  };
  return routes;
}

Conditions Service::conditions() const {
  Conditions now{.now = wall_clock(),
                 .throttles = context_.throttles.get(),
                 .suppressions = context_.pressure.suppressions(),
                 .degraded = context_.readiness.notes(),
                 .sensing = sensing_,
                 .history = &history_};
  if (context_.supervisor.store_failing()) now.degraded["ledger"] = "it cannot be written";
  return now;
}

std::string Service::answer(std::string_view question) const {
  constexpr std::string_view explain_word = "explain ";
  const SnapshotPtr snapshot = context_.supervisor.snapshot();
  std::expected<Json, std::string> json = std::unexpected("unknown question " + quote(question));
  if (question == "status") json = describe_node(*snapshot, conditions());
  if (question.starts_with(explain_word)) {
    json = explain(*snapshot, conditions(), question.substr(explain_word.size()));
  }
  return json ? json->dump() : Json{{"error", json.error()}}.dump();
}

}  // namespace qrmd::status
