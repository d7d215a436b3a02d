#include "host/run.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "host/advisor/advisors.h"
#include "host/cgroups.h"
#include "host/eviction/eviction.h"
#include "host/http_server.h"
#include "host/kubernetes.h"
#include "host/policies.h"
#include "host/protection.h"
#include "host/qrm/door.h"
#include "host/stop_signals.h"
#include "host/supervisor.h"
#include "metrics/exporter.h"

namespace qrmd {
namespace {

Page readiness_page(const Supervisor& supervisor, const Readiness& readiness) {
  Page page = supervisor.store_failing() ? Page{"not ready: the ledger cannot be written\n", 503}
                                         : Page{"ready\n"};
  for (const auto& [component, why] : readiness.notes()) {
    page.body += fmt::format("degraded {}: {}\n", component, why);
  }
  return page;
}

// Starts each part, and waits for a signal. The parts then stop in the reverse order.
std::expected<void, std::string> serve(const Config& config,
                                       const std::shared_ptr<const Machine>& machine) {
  prometheus::Registry registry;
  Readiness readiness;
  ThrottleOverlay throttles;
  PressureBoard pressure;

  const auto started = Supervisor::start(machine, hosted_policies(), config.state_dir);
  if (!started) return failure(started);
  Supervisor& supervisor = **started;
  const Exporter exporter{
      supervisor, registry, readiness, {supervisor.actors(), supervisor.dropped_at_start().size()}};

  const auto kubernetes = start_kubernetes(config, supervisor, registry, readiness);
  if (!kubernetes) return failure(kubernetes);

  const auto cgroups =
      start_cgroup_writer(config, supervisor, throttles, kubernetes->get(), registry, readiness);
  if (!cgroups) return failure(cgroups);
  const auto suppressor =
      *cgroups ? start_protection(config, {supervisor, **cgroups, pressure, registry, readiness})
               : nullptr;

  std::atomic<bool> doors_open = false;
  const auto http = HttpServer::start(
      config.http_address, {{"/metrics",
                             [&] {
                               return Page{exporter.scrape(suppressor.get()), 200,
                                           "text/plain; version=0.0.4; charset=utf-8"};
                             }},
                            {"/healthz", [] { return Page{"ok\n"}; }},
                            {"/readyz", [&] {
                               return doors_open ? readiness_page(supervisor, readiness)
                                                 : Page{"not ready: the sockets are closed\n", 503};
                             }}});
  if (!http) return failure(http);

  const auto advisors = Advisors::start({config, supervisor, registry, readiness, cgroups->get()});
  if (!advisors) return failure(advisors);

  const auto evictor = Eviction::start(
      {config, supervisor, registry, readiness, kubernetes->get(), &pressure, cgroups->get()});
  if (!evictor) return failure(evictor);

  // The doors come last: a kubelet registers a socket as soon as it sees it.
  const auto open_door = [&](Resource resource) {
    return qrm::open_door(config.plugin_dir, resource, supervisor, throttles, registry, readiness);
  };
  const auto cpu_door = open_door(Resource::cpu);
  if (!cpu_door) return failure(cpu_door);
  const auto memory_door = open_door(Resource::memory);
  if (!memory_door) return failure(memory_door);

  doors_open = true;
  spdlog::info(
      "ready with {} CPUs, {} NUMA nodes and {} pods; sockets in {}, metrics at {}/metrics",
      machine->topology.cpus().size(), machine->topology.nodes().size(),
      supervisor.snapshot()->pods().size(), quote(config.plugin_dir.native()),
      url_of(config.http_address));
  await_stop_signal();
  doors_open = false;
  spdlog::info("stopping; every pod keeps what it has");
  return {};
}

// A daemon that describes another machine must not meet this one's kubelet or ledger by default.
std::expected<Config, std::string> load_daemon_config(const ConfigSources& sources) {
  auto config = load_config(sources);
  if (!config || config->topology.empty()) return config;
  for (const auto& [flag, folder] : {std::pair{"--state-dir", &Config::state_dir},
                                     std::pair{"--plugin-dir", &Config::plugin_dir}}) {
    if ((*config).*folder == Config{}.*folder && !sources.flags.contains(flag)) {
      return std::unexpected(
          fmt::format("--topology describes another machine, so {} must be given too", flag));
    }
  }
  return config;
}

int run(const ConfigSources& sources) {
  exit_on_stop_signal();
  const auto config = load_daemon_config(sources);
  const auto machine = config ? build_machine(*config) : failure(config);
  if (!machine) {
    spdlog::error("{}", machine.error());
    return 2;
  }
  hold_stop_signals();
  const auto served = serve(*config, *machine);
  if (!served) spdlog::error("{}", served.error());
  return served ? 0 : 1;
}

}  // namespace

void add_run_command(CLI::App& program, int& exit_status) {
  CLI::App& command = *program.add_subcommand("run", "Serve this node until SIGTERM or SIGINT");
  const auto sources = std::make_shared<ConfigSources>();
  add_config_flags(command, FlagSet::daemon, *sources);
  command.footer("Example:\n  qrmd run --reserved-cpus 0-1 --reserved-memory 4Gi");
  command.callback([sources, &exit_status] { exit_status = run(*sources); });
}

}  // namespace qrmd
