#include "host/config/config.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fstream>

#include "host/config/keys.h"
#include "host/yaml/yaml.h"
#include "state/dialects/policy_options.h"
#include "state/domains.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

std::string list_text(const Yaml& value) {
  std::vector<std::string> parts;
  if (value.is_list()) {
    for (const auto& item : value.items()) parts.push_back(item.text());
  } else {
    for (const auto& entry : value.entries()) parts.push_back(entry.key + "=" + entry.value.text());
  }
  return fmt::to_string(fmt::join(parts, ","));
}

class FileReader {
 public:
  FileReader(Config& config, std::string file) : config_(config), file_(std::move(file)) {}

  void read(const Yaml& section, const std::string& prefix) {
    for (const auto& entry : section.entries()) {
      const std::string name = prefix + entry.key;
      const auto key = std::ranges::find_if(
          keys_, [&](const ConfigKey& known) { return same_word(known.name, name); });
      if (key != keys_.end()) {
        set(*key, entry);
      } else if (is_section(name) || (entry.value.is_map() && !entry.value.entries().empty())) {
        read(entry.value, name + ".");
      } else {
        throw YamlFault{entry.line, unknown(name)};
      }
    }
  }

 private:
  bool is_section(std::string_view name) const {
    return std::ranges::any_of(keys_, [&](const ConfigKey& key) {
      return same_word(key.name.substr(0, key.name.rfind('.')), name);
    });
  }

  std::string unknown(std::string_view name) const {
    std::vector<std::string_view> names;
    std::ranges::transform(keys_, std::back_inserter(names), &ConfigKey::name);
    return fmt::format("unknown key {}; the nearest is {}", quote(name), nearest(name, names));
  }

  void set(const ConfigKey& key, const Yaml::Entry& entry) {
    const auto fail = [&](std::string_view why) {
      throw YamlFault{entry.line, fmt::format("{}: {}", key.name, why)};
    };
    if (const auto [first, fresh] = lines_.emplace(key.name, entry.line); !fresh) {
      fail(fmt::format("it was already set on line {}", first->second));
    }
    if (entry.value.is_null()) return;
    const bool several = entry.value.is_list() || entry.value.is_map();
    if (several && !key.field.takes_list) fail("it takes a single value");
    const auto done = key.field.set(config_, several ? list_text(entry.value) : entry.value.text());
    if (!done) fail(done.error());
    config_.origins[std::string{key.name}] = fmt::format("{}:{}: {}", file_, entry.line, key.name);
  }

  Config& config_;
  std::string file_;
  std::vector<ConfigKey> keys_ = config_keys();
  std::map<std::string_view, int> lines_;
};

std::unexpected<std::string> blame(const Config& config, std::string_view key, std::string why) {
  const auto origin = config.origins.find(key);
  if (origin != config.origins.end()) why.insert(0, origin->second + ": ");
  return std::unexpected(std::move(why));
}

// The first of the keys that the topology cannot take.
std::string_view unfit_key(const Topology& topology, const Settings& settings) {
  if (!Machine::make(topology, {.reserved_cpus = settings.reserved_cpus})) return "cpu.reserved";
  const bool memory_fits =
      Machine::make(topology, {.reserved_memory = settings.reserved_memory}).has_value();
  return memory_fits ? "cpu.system" : "memory.reserved";
}

Parsed<CpuSet> isolated_cpus() {
  std::string list;
  std::getline(std::ifstream{"/sys/devices/system/cpu/isolated"}, list);
  return CpuSet::parse(list);
}

}  // namespace

void add_config_flags(CLI::App& command, FlagSet set, ConfigSources& sources) {
  command.add_option("--config", sources.file, "A YAML configuration file; flags win over it")
      ->type_name("FILE");
  for (const auto& key : config_keys(set)) {
    if (key.flag.empty()) continue;
    const std::string flag{key.flag_name()};
    const std::string help{key.help};
    const auto note = [&sources, flag](const std::string& text) { sources.flags[flag] = text; };
    if (key.flag == flag) {
      command.add_flag(flag, help)->each(note);
    } else {
      command.add_option(flag, help)
          ->each(note)
          ->type_name(std::string{key.flag.substr(flag.size() + 1)})
          ->default_str(key.field.show(Config{}));
    }
  }
}

std::expected<Config, std::string> load_config(const ConfigSources& sources) {
  Config config;
  if (!sources.file.empty()) {
    FileReader reader{config, display_name(sources.file)};
    const auto read = read_yaml(sources.file, [&](const Yaml& root) { reader.read(root, ""); });
    if (!read) return failure(read);
  }
  for (const auto& key : config_keys()) {
    const auto given = sources.flags.find(key.flag_name());
    if (given == sources.flags.end()) continue;
    const auto done = key.field.set(config, given->second);
    if (!done) return std::unexpected(fmt::format("{}: {}", given->first, done.error()));
    config.origins[std::string{key.name}] = given->first;
  }
  const auto sound =
      check_policy_options(config.settings.static_options, config.settings.topology_policy);
  if (!sound) return blame(config, "cpu.policyOptions", sound.error());
  const eviction::Options& eviction = config.eviction;
  if (eviction.satisfaction_upper_percent < eviction.satisfaction_lower_percent) {
    return blame(
        config, "eviction.satisfactionUpperPercent",
        fmt::format("{} is below eviction.satisfactionLowerPercent of {}",
                    eviction.satisfaction_upper_percent, eviction.satisfaction_lower_percent));
  }
  return config;
}

std::filesystem::path state_dir_in(const ConfigSources& sources) {
  if (const auto flag = sources.flags.find("--state-dir"); flag != sources.flags.end()) {
    return trim(flag->second);
  }
  std::filesystem::path folder = Config{}.state_dir;
  std::ignore = read_yaml(sources.file, [&](const Yaml& root) {
    for (const auto& [key, line, value] : root.entries()) {
      if (same_word(key, "stateDir") && !value.is_null()) folder = trim(value.text());
    }
  });
  return folder;
}

std::expected<std::shared_ptr<const Machine>, std::string> build_machine(const Config& config) {
  auto topology = Topology::load(config.topology);
  if (!topology) return blame(config, "topology", topology.error());
  return build_machine(config, *topology);
}

std::expected<std::shared_ptr<const Machine>, std::string> build_machine(const Config& config,
                                                                         const Topology& topology) {
  Settings settings = config.settings;
  if (config.topology.empty() && !config.grant_isolated_cpus) {
    const auto isolated = isolated_cpus();
    if (!isolated) return failure(isolated);
    settings.reserved_cpus |= *isolated & topology.cpus();
  }
  const auto set_aside =
      parse_domains(topology, fmt::to_string(fmt::join(config.dra_domains, ",")));
  if (!set_aside) return blame(config, "dra.domains", set_aside.error());
  if (!set_aside->empty() && config.mode != Mode::nri) {
    return blame(config, "dra.domains",
                 "claims need mode nri, since a QRM kubelet does not know them");
  }
  settings.dra_cpus = *set_aside;
  auto machine = Machine::make(topology, settings);
  if (!machine) return blame(config, unfit_key(topology, settings), machine.error());
  return machine;
}

}  // namespace qrmd
