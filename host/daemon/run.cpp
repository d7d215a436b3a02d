#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "host/advisor/advisors.h"
#include "host/commands.h"
#include "host/daemon/cgroups.h"
#include "host/daemon/daemon_config.h"
#include "host/daemon/kubernetes.h"
#include "host/daemon/protection.h"
#include "host/daemon/uninstall.h"
#include "host/dra/door.h"
#include "host/eviction/eviction.h"
#include "host/http/server.h"
#include "host/migration/migration.h"
#include "host/nri/door.h"
#include "host/policies.h"
#include "host/qrm/door.h"
#include "host/reload/reloader.h"
#include "host/status/service.h"
#include "host/stop_signals.h"
#include "host/supervisor/supervisor.h"
#include "metrics/exporter.h"
#include "metrics/sample_board.h"

namespace qrmd {
namespace {

Page readiness_page(const Supervisor& supervisor, const nri::Switchboard& runtime,
                    const Readiness& readiness) {
  Page page = supervisor.store_failing() ? Page{"not ready: the ledger cannot be written\n", 503}
                                         : Page{"ready\n"};
  if (runtime.cut_off) page = {"not ready: the runtime is not synchronized over NRI\n", 503};
  for (const auto& [component, why] : readiness.notes()) {
    page.body += fmt::format("degraded {}: {}\n", component, why);
  }
  return page;
}

Reloader::Outcome reconfigure_placement(Dispatcher& dispatcher, const Config& config,
                                        const Topology& topology) {
  const auto machine = build_machine(config, topology);
  if (!machine) return failure(machine);
  const auto done = dispatcher.ask(Reconfigure{*machine});
  if (!done) return std::unexpected(done.error().message);
  return {};
}

// Starts each part, and reloads until a stop signal. The parts then stop in the reverse order.
// `config` and `machine` stay as they were at the start, so they serve only for what cannot reload.
std::expected<void, std::string> serve(const ConfigSources& sources, const Config& config,
                                       const std::shared_ptr<const Machine>& machine,
                                       const Descriptor& signals) {
  prometheus::Registry registry;
  Readiness readiness;
  ThrottleOverlay throttles;
  PressureBoard pressure;
  SampleBoard samples;
  nri::Switchboard runtime;
  Reloader reloader{sources, config, registry, readiness};

  const auto started = Supervisor::start(machine, hosted_policies(), config.state_dir);
  if (!started) return failure(started);
  Supervisor& supervisor = **started;
  const Exporter exporter{
      supervisor, registry, readiness, {supervisor.actors(), supervisor.dropped_at_start().size()}};
  status::Service status{{supervisor, throttles, pressure, readiness}, config.state_dir};
  reloader.on_change(Reach::placement, [&](const Config& next) {
    return reconfigure_placement(supervisor, next, machine->topology);
  });

  const auto kubernetes = start_kubernetes(config, supervisor, registry, readiness);
  if (!kubernetes) return failure(kubernetes);
  reloader.on_change(Reach::kubernetes, [&](const Config& next) {
    if (*kubernetes) (*kubernetes)->reconfigure(next.kubernetes);
    return Reloader::Outcome{};
  });

  const auto cgroups = start_cgroup_writer(config, supervisor, throttles, kubernetes->get(),
                                           runtime.ids, registry, readiness);
  if (!cgroups) return failure(cgroups);
  reloader.on_change(Reach::cgroups, [&](const Config& next) {
    if (*cgroups) (*cgroups)->reconfigure(allowed_cgroup_settings(next, readiness));
    return Reloader::Outcome{};
  });

  Restartable<Suppressor> suppressor{[&](const Config& now) {
    auto part = *cgroups ? start_protection(now, machine->topology,
                                            {supervisor, **cgroups, pressure, registry, readiness,
                                             status.witness()})
                         : nullptr;
    status.set_sensing(part != nullptr);
    return part;
  }};
  if (auto begun = reloader.start(Reach::protection, suppressor); !begun) return begun;
  const auto metrics_page = [&](const Suppressor* running) {
    return Page{exporter.scrape(running), 200, "text/plain; version=0.0.4; charset=utf-8"};
  };

  std::atomic<bool> doors_open = false;
  const auto http = HttpServer::start(
      config.http_address,
      status.with_page({{"/metrics", [&] { return suppressor.with(metrics_page); }},
                        {"/healthz", [] { return Page{"ok\n"}; }},
                        {"/readyz", [&] {
                           return doors_open ? readiness_page(supervisor, runtime, readiness)
                                             : Page{"not ready: the sockets are closed\n", 503};
                         }}}));
  if (!http) return failure(http);

  Restartable<Advisors> advisors{[&](const Config& now) {
    return Advisors::start({now, supervisor, registry, readiness, cgroups->get(), &samples});
  }};
  if (auto begun = reloader.start(Reach::advisors, advisors); !begun) return begun;

  Restartable<Eviction> evictor{[&](const Config& now) {
    return Eviction::start({now, supervisor, registry, readiness, kubernetes->get(), &pressure,
                            cgroups->get(), &status.history(), &samples});
  }};
  if (auto begun = reloader.start(Reach::eviction, evictor); !begun) return begun;

  // The doors come last: a kubelet registers a socket as soon as it sees it.
  const auto open_door = [&](Resource resource) {
    return qrm::open_door(config.plugin_dir, resource, supervisor, throttles, status.history(),
                          registry, readiness);
  };
  const bool over_nri = config.mode == Mode::nri;
  const auto cpu_door = over_nri ? nullptr : open_door(Resource::cpu);
  if (!cpu_door) return failure(cpu_door);
  const auto memory_door = over_nri ? nullptr : open_door(Resource::memory);
  if (!memory_door) return failure(memory_door);
  const auto dra_door = dra::Door::open(config, supervisor, kubernetes->get(), readiness);
  if (!dra_door) return failure(dra_door);
  const auto nri_door =
      over_nri ? nri::Door::open({config.nri_socket, visible_kubelet_dir(config), config.dry_run,
                                  runtime, supervisor, throttles, kubernetes->get(), registry,
                                  readiness, status.history()})
               : nullptr;
  if (!nri_door) return failure(nri_door);

  doors_open = true;
  spdlog::info(
      "ready with {} CPUs, {} NUMA nodes and {} pods; sockets in {}, metrics at {}/metrics",
      machine->topology.cpus().size(), machine->topology.nodes().size(),
      supervisor.snapshot()->pods().size(),
      quote((over_nri ? config.nri_socket.parent_path() : config.plugin_dir).native()),
      url_of((*http)->address()));
  reloader.run(signals);
  doors_open = false;
  spdlog::info("stopping; every pod keeps what it has");
  return {};
}

int run(const ConfigSources& sources, const std::string& daemon_set) {
  exit_on_stop_signal();
  const Descriptor signals = open_signals();
  const auto config = load_daemon_config(sources);
  const auto machine = config ? build_machine(*config) : failure(config);
  if (!machine) {
    spdlog::error("{}", machine.error());
    return 2;
  }
  if (const auto migrated = migrate(*config, *machine); !migrated) {
    spdlog::error("{}", migrated.error().message);
    return migrated.error().cause == Cause::invalid ? 2 : 1;
  }
  hold_stop_signals();
  auto served = serve(sources, *config, *machine, signals);
  if (served && is_being_uninstalled(*config, daemon_set)) {
    served = uninstall(load_daemon_config(sources).value_or(*config));
  }
  if (!served) spdlog::error("{}", served.error());
  return served ? 0 : 1;
}

}  // namespace

void add_run_command(CLI::App& program, int& exit_status) {
  CLI::App& command = *program.add_subcommand("run", "Serve this node until SIGTERM or SIGINT");
  const auto sources = std::make_shared<ConfigSources>();
  const auto daemon_set = std::make_shared<std::string>();
  add_config_flags(command, FlagSet::daemon, *sources);
  add_daemon_set_flag(command, *daemon_set);
  command.footer(
      "It reads the --config file again when that changes, and on SIGHUP.\n\n"
      "Examples:\n"
      "  qrmd run --reserved-cpus 0-1 --reserved-memory 4Gi\n"
      "  qrmd run --mode nri --config /etc/qrmd/qrmd.yaml\n"
      "  qrmd run --migrate-from /var/lib/katalyst/qrm_advisor");
  command.callback(
      [sources, daemon_set, &exit_status] { exit_status = run(*sources, *daemon_set); });
}

}  // namespace qrmd
