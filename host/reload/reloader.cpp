#include "host/reload/reloader.h"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <fstream>

#include "host/stop_signals.h"
#include "metrics/families.h"
#include "state/poll_until.h"

namespace qrmd {
namespace {

using Clock = std::chrono::steady_clock;

// A save may take several steps, so the file is read once it has been still for this long.
constexpr std::chrono::milliseconds stillness{500};

prometheus::Labels outcome(const char* name) { return {{"outcome", name}}; }

bool is_blank(const std::string& file) {
  std::ifstream stream{file};
  return stream && (stream >> std::ws).eof();
}

}  // namespace

Reloader::Reloader(ConfigSources sources, Config config, prometheus::Registry& registry,
                   Readiness& readiness)
    : sources_(std::move(sources)),
      config_(std::move(config)),
      readiness_(readiness),
      reloads_(counter_family(registry, "qrmd_config_reloads_total",
                              "Times that the configuration file was read again.")) {
  for (const char* name : {"applied", "unchanged", "refused"}) reloads_.Add(outcome(name));
  on_change(Reach::start, [](const Config& /*next*/) { return Outcome{}; });
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(sources_.file, ignored)) return;
  watch_.emplace(sources_.file);
  // The file may have changed before it was watched.
  if (const auto now = load_config(sources_); !now || !changed_keys(config_, *now).empty()) {
    due_ = Clock::now() + stillness;
  }
}

void Reloader::run(const Descriptor& signals) {
  while (true) {
    if (watch_ && !watch_->trouble().empty()) {
      readiness_.degraded("config-watch", watch_->trouble() + "; send SIGHUP to reload");
    } else {
      readiness_.recovered("config-watch");
    }
    std::array<pollfd, 2> sources{
        {{signals.get(), POLLIN, 0}, {watch_ ? watch_->descriptor() : -1, POLLIN, 0}}};
    poll_until(sources, due_);
    const bool signalled = sources[0].revents != 0;
    if (signalled && take_signal(signals) != SIGHUP) return;
    if (watch_ && watch_->changed()) due_ = Clock::now() + stillness;
    if (signalled || (due_ && *due_ <= Clock::now())) reload(signalled);
  }
}

void Reloader::reload(bool asked) {
  due_.reset();
  if (!watch_) {
    spdlog::warn("reload: there is no --config file that can be read again");
    return;
  }
  const auto next = read();
  // What was read counts only if the file stood still meanwhile.
  if (watch_->changed()) due_ = Clock::now() + stillness;
  if (due_ || watch_->half_written()) {
    if (asked) spdlog::info("reload: the file is being written, and is read once it is closed");
    return;
  }

  const auto changed = next ? changed_keys(config_, *next) : ChangedKeys{};
  if (const auto applied = next ? apply(*next, changed) : failure(next); !applied) {
    const auto why = "the old settings stay: " + applied.error();
    spdlog::error("reload: {}", why);
    readiness_.degraded("config", why);
    reloads_.Add(outcome("refused")).Increment();
    return;
  }
  config_ = *next;
  std::vector<std::string_view> names;
  for (const auto& [reach, keys] : changed) names.insert(names.end(), keys.begin(), keys.end());
  if (names.empty()) {
    spdlog::info("reload: no setting has changed");
  } else {
    spdlog::info("reload: applied {}", fmt::join(names, ", "));
  }
  readiness_.recovered("config");
  reloads_.Add(outcome(names.empty() ? "unchanged" : "applied")).Increment();
}

std::expected<Config, std::string> Reloader::read() const {
  auto next = load_config(sources_);
  // A writer that failed leaves an empty file more often than an operator means one.
  if (next && is_blank(sources_.file) && !changed_keys(config_, *next).empty()) {
    return std::unexpected(
        fmt::format("{} is empty; to go back to the defaults, write {{}} in it", sources_.file));
  }
  return next;
}

Reloader::Outcome Reloader::apply(const Config& next, const ChangedKeys& changed) {
  if (const auto fixed = changed.find(Reach::restart); fixed != changed.end()) {
    return std::unexpected(
        fmt::format("a change to {} needs a restart", fmt::join(fixed->second, ", ")));
  }
  for (auto part = changed.begin(); part != changed.end(); ++part) {
    auto applied = appliers_.at(part->first)(next);
    if (applied) continue;
    for (auto undo = std::make_reverse_iterator(std::next(part)); undo != changed.rend(); ++undo) {
      if (const auto undone = appliers_.at(undo->first)(config_); !undone) {
        applied.error() += fmt::format("; {} could not be put back, so restart qrmd: {}",
                                       fmt::join(undo->second, ", "), undone.error());
      }
    }
    return applied;
  }
  return {};
}

}  // namespace qrmd
