#include "reactors/reports/withdrawal.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reactors/dra/slice_publisher.h"
#include "reactors/kubernetes/api_caller.h"
#include "reactors/reports/node_reporter.h"
#include "reactors/reports/topology_reporter.h"

namespace qrmd {
namespace {

constexpr int not_found = 404;
constexpr Milliseconds pause{500};

// A pod has 30 s in which to stop.
Reply ask(ApiCaller& api, Call call) {
  call.timeout = Milliseconds{5000};
  for (int tries_left = 2;; --tries_left) {
    Reply reply = api.call(call);
    if (!reply.transient() || tries_left == 0) return reply;
    std::this_thread::sleep_for(pause);
  }
}

Reply ask(ApiCaller& api, Verb verb, const std::string& path, const std::string& body = {}) {
  return ask(api, {"uninstall", verb, path, body});
}

bool settled(const Reply& reply) { return reply.ok() || reply.status == not_found; }

Json part_of(const Reply& reply, const char* pointer) {
  const Json object = Json::parse(reply.body, nullptr, false);
  const Json::json_pointer place{pointer};
  return object.contains(place) ? object[place] : Json{};
}

Reply withdraw_capacity(ApiCaller& api, const Withdrawal& withdrawal) {
  Json names = Json::object();
  for (const LentName& lent : lent_names) {
    if (std::ranges::count(withdrawal.settings.reclaimed_names, lent.naming) > 0) {
      names[std::string{lent.name}] = nullptr;
    }
  }
  return ask(api, capacity_patch(withdrawal.node_name, names));
}

// The object stays if another agent has written any of it.
Reply withdraw_topology(ApiCaller& api, const std::string& node_name) {
  const auto path = topology_path(node_name);
  Reply found = ask(api, Verb::get, path);
  const Json writers = part_of(found, "/metadata/managedFields");
  const bool ours = writers.size() == 1 && writers[0].value("manager", "") == "qrmd";
  return ours ? ask(api, Verb::remove, path) : found;
}

std::string path_of(const DaemonSet& daemon_set) {
  return api_path("/apis/apps/v1/namespaces/{}/daemonsets/{}", daemon_set.name_space,
                  daemon_set.name);
}

}  // namespace

std::expected<void, std::string> withdraw(const Cluster& cluster, const Withdrawal& withdrawal) {
  ApiCaller api{cluster};
  std::vector<std::pair<std::string_view, Reply>> replies;
  replies.emplace_back("the lent capacity", withdraw_capacity(api, withdrawal));
  replies.emplace_back("the NodeResourceTopology", withdraw_topology(api, withdrawal.node_name));
  if (withdrawal.slices) {
    replies.emplace_back("the ResourceSlices", ask(api, dra::slice_removal(withdrawal.node_name)));
  }
  for (const auto& [what, reply] : replies) {
    if (settled(reply)) continue;
    return std::unexpected(fmt::format("cannot remove {}: {}", what, reply.problem));
  }
  return {};
}

std::expected<bool, std::string> is_deleted(const Cluster& cluster, const DaemonSet& daemon_set) {
  ApiCaller api{cluster};
  const Reply reply = ask(api, Verb::get, path_of(daemon_set));
  if (!settled(reply)) return std::unexpected("cannot read the DaemonSet: " + reply.problem);
  return !reply.ok() || !part_of(reply, "/metadata/deletionTimestamp").is_null();
}

std::expected<bool, std::string> delete_and_wait(const Cluster& cluster,
                                                 const DaemonSet& daemon_set,
                                                 std::chrono::seconds patience) {
  ApiCaller api{cluster};
  // In the foreground, the object stays until its last pod has gone.
  const auto path = path_of(daemon_set);
  const Reply reply = ask(api, Verb::remove, path, R"({"propagationPolicy": "Foreground"})");
  if (!settled(reply)) return std::unexpected("cannot delete the DaemonSet: " + reply.problem);
  for (const Instant deadline = Steady::now() + patience; Steady::now() < deadline;) {
    if (ask(api, Verb::get, path).status == not_found) return true;
    std::this_thread::sleep_for(pause);
  }
  return false;
}

}  // namespace qrmd
