#include "host/migration/migration.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "host/checkpoints/json_file.h"
#include "host/migration/takeover.h"
#include "host/policies.h"
#include "state/ledger.h"
#include "state/wall_clock.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

// Absent where the folder has neither of Katalyst's files.
Parsed<std::optional<KatalystState>> read_katalyst_state(const fs::path& folder) {
  KatalystState state;
  std::vector<std::string_view> absent;
  for (const auto& file : {std::pair{"cpu_plugin_state", &parse_katalyst_cpu},
                           std::pair{"memory_plugin_state", &parse_katalyst_memory}}) {
    const auto found = read_checkpoint(
        folder / file.first, [&](std::string_view text) { return file.second(text, state); });
    if (!found) return failure(found);
    if (!*found) absent.emplace_back(file.first);
  }
  if (absent.size() > 1) return std::nullopt;
  if (!absent.empty()) spdlog::warn("migration: there is no {} to take over", absent.front());
  return state;
}

void note_differences(const KatalystState& katalyst, const Settings& settings) {
  if (katalyst.reserved_cpus.empty() || katalyst.reserved_cpus == settings.reserved_cpus) return;
  spdlog::warn("migration: Katalyst reserved CPUs {}, but cpu.reserved is {}",
               katalyst.reserved_cpus, quote(settings.reserved_cpus.list()));
}

void note_differences(const KubeletState& kubelet, const Settings& /*settings*/) {
  if (!kubelet.pins_cpus()) {
    spdlog::warn("migration: this kubelet's CPU policy was not static, so it pinned nothing");
  }
  for (const auto& [id, mems] : kubelet.mems) {
    if (kubelet.cpus.contains(id)) continue;
    spdlog::warn(
        "migration: container {} of pod {} shares its CPUs, so its memory is no longer "
        "tied to NUMA nodes {}",
        quote(id.name), quote(id.pod.text), mems);
  }
}

Parsed<Snapshot> propose(const fs::path& folder, const Snapshot& empty) {
  const auto katalyst = read_katalyst_state(folder);
  if (!katalyst) return failure(katalyst);
  const auto kubelet = read_kubelet_state(folder);
  if (!kubelet) return failure(kubelet);
  if (*katalyst && !(kubelet->cpus.empty() && kubelet->mems.empty())) {
    return std::unexpected(
        "both Katalyst's files and the kubelet's hold pods; give a folder with only those in "
        "force");
  }
  if (!*katalyst && kubelet->cpu_policy.empty() && kubelet->memory_policy.empty()) {
    return std::unexpected(
        "there is no cpu_plugin_state, memory_plugin_state, cpu_manager_state or "
        "memory_manager_state");
  }
  const auto from = [&](const auto& state) {
    note_differences(state, empty.settings());
    return take_over(hosted_policies(), empty, state, wall_clock());
  };
  auto proposal = *katalyst ? from(**katalyst) : from(*kubelet);
  if (proposal) return std::move(*proposal);
  return std::unexpected(fmt::format(
      "not every pod can be kept ({}); reserve no more than the old agent did, or take those pods "
      "out of a copy of the files",
      proposal.error().message));
}

// Without this mark, the checkpoint's pods would come back once the ledger had emptied.
fs::path mark_in(const Config& config) { return config.state_dir / "migrated"; }

}  // namespace

Parsed<std::optional<std::size_t>> rehearse_migration(
    const Config& config, const std::shared_ptr<const Machine>& machine) {
  std::error_code ignored;
  if (config.migrate_from.empty() || exists(mark_in(config), ignored)) return std::nullopt;
  const auto proposal = propose(config.migrate_from, Snapshot{machine});
  if (!proposal) return failure(proposal);
  return proposal->pods().size();
}

Result<> migrate(const Config& config, const std::shared_ptr<const Machine>& machine) {
  if (config.migrate_from.empty()) return {};
  // Standing back frees every grant, which would spend the one migration for nothing.
  if (config.mode == Mode::nri && !config.dry_run && rivalry_in(visible_kubelet_dir(config))) {
    spdlog::warn("migration: nothing is taken over until the kubelet's static policies are off");
    return {};
  }
  const auto ledger = Ledger::open(config.state_dir, machine);
  if (!ledger) return refuse(Cause::storage, "{}", ledger.error());
  const SnapshotPtr stored = (*ledger)->snapshot();
  const std::string source = quote(config.migrate_from.native());

  const fs::path mark = mark_in(config);
  std::error_code ignored;
  if (stored->pods().size() > 0 || !stored->claims().empty() || serves_runtime(*stored) ||
      exists(mark, ignored)) {
    spdlog::info("migration: the ledger has been used, so {} is not read", source);
  } else {
    auto proposal = propose(config.migrate_from, *stored);
    if (!proposal) {
      return refuse(Cause::invalid, "nothing is taken over from {}: {}", source, proposal.error());
    }
    if (const auto done = (*ledger)->commit(std::move(*proposal)); !done) return failure(done);
    spdlog::info("migration: took over {} pods from {}", (*ledger)->snapshot()->pods().size(),
                 source);
    malloc_trim(0);
  }
  if (!std::ofstream{mark}) spdlog::warn("migration: cannot write {}", quote(mark.native()));
  return {};
}

}  // namespace qrmd
