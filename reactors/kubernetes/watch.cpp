#include "reactors/kubernetes/watch.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace qrmd {
namespace {

using namespace std::chrono_literals;

constexpr int gone = 410;

// A parser's own message may repeat a tenant's text.
std::string malformed(const std::exception& error) {
  return "the reply is malformed: " + quote(error.what());
}

}  // namespace

Watch::Watch(Client& client, std::string_view kind, const std::string& selector, Reader& reader,
             std::string_view api)
    : client_(client),
      kind_(kind),
      path_(std::string{api} + api_path("/{}?fieldSelector={}", kind, selector)),
      reader_(reader),
      reconnect_(client.loop(), [this] { connect(); }) {
  reconnect_.set();
}

void Watch::relist() {
  relist_wanted_ = true;
  if (!streaming_) return;
  client_.cancel(*std::exchange(streaming_, std::nullopt));
  connect();
}

void Watch::connect() {
  // After a failure it takes a list to tell that all is well, as a quiet watch says nothing.
  const bool troubled = !trouble_ || !trouble_->empty();
  if (!std::exchange(relist_wanted_, false) && !version_.empty() && !troubled) {
    stream();
    return;
  }
  version_.clear();
  reader_.list_begins();
  list({}, Steady::now());
}

void Watch::list(const std::string& page, Instant began) {
  auto path = fmt::format("{}&limit={}", path_, page_size);
  if (!page.empty()) path += api_path("&continue={}", page);
  client_.send({.purpose = kind_, .path = std::move(path)}, [this, began](const Reply& reply) {
    if (!reply.ok()) {
      retry(reply);
      return;
    }
    try {
      const auto next = read_page(reply.body, began);
      next.empty() ? connect() : list(next, began);
    } catch (const std::exception& error) {
      retry({.problem = malformed(error)});
    }
  });
}

// Returns the token of the next page, if there is one.
std::string Watch::read_page(const std::string& body, Instant began) {
  // Each item is handed on and dropped as soon as it is parsed.
  const Json page = Json::parse(body, [this](int depth, Json::parse_event_t event, Json& item) {
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (item.contains("metadata")) reader_.listed(item);
    return !item.contains("metadata");
  });
  // Anything but a list must not pass for an empty one.
  const Json& metadata = page.at("metadata");
  const std::string version = metadata.at("resourceVersion");
  if (version.empty() || !page.at("items").empty()) throw std::runtime_error("it is not a list");
  auto next = metadata.value("continue", "");
  if (next.empty()) {
    version_ = version;
    reader_.list_ends(began);
    set_trouble({});
  }
  return next;
}

void Watch::stream() {
  const auto lasts = std::chrono::ceil<std::chrono::seconds>(jittered(10min));
  Call call{.purpose = kind_,
            .path = fmt::format(
                "{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                path_, lasts.count(), escaped(version_)),
            .timeout = lasts + 15s,
            .on_line = [this](std::string_view line) { return read_event(line); }};
  streaming_ = client_.send(std::move(call), [this](const Reply& reply) {
    streaming_.reset();
    retry(reply);
  });
}

bool Watch::read_event(std::string_view line) {
  if (trim(line).empty()) return true;
  try {
    const Json event = Json::parse(line);
    const std::string type = event.at("type");
    const Json& object = event.at("object");
    if (type == "ADDED" || type == "MODIFIED") reader_.changed(object);
    if (type == "DELETED") reader_.deleted(object);
    if (type != "ERROR") {
      version_ = object.at("metadata").at("resourceVersion");
      return true;
    }
    note({.status = object.value("code", 0), .problem = quote(object.value("message", ""))});
  } catch (const std::exception& error) {
    set_trouble(malformed(error));
  }
  version_.clear();
  return false;
}

void Watch::set_trouble(const std::string& problem) {
  const auto before = std::exchange(trouble_, problem);
  if (before == problem) return;
  if (!problem.empty() && (!before || before->empty())) {
    spdlog::warn("kubernetes: cannot watch {}: {}", kind_, problem);
  } else if (problem.empty() && before) {
    spdlog::info("kubernetes: watching {} again", kind_);
  }
  reader_.troubled(problem);
}

void Watch::note(const Reply& reply) {
  if (reply.status == gone) {
    spdlog::info("kubernetes: the watch on {} has expired; listing them again", kind_);
    version_.clear();
  } else if (!reply.ok()) {
    set_trouble(reply.problem);
  }
}

void Watch::retry(const Reply& reply) {
  note(reply);
  backoff_.attempted(Steady::now());
  reconnect_.set(backoff_.ready());
}

}  // namespace qrmd
