#include "state/dialects/policy_options.h"

namespace qrmd {
namespace {

enum class Option : std::uint8_t {
  full_pcpus,
  across_numa,
  across_cores,
  by_socket,
  uncore_cache,
  closest_nodes,
  strict_reservation,
};
constexpr auto option_names = std::to_array<std::string_view>(
    {"full-pcpus-only", "distribute-cpus-across-numa", "distribute-cpus-across-cores",
     "align-by-socket", "prefer-align-cpus-by-uncorecache", "prefer-closest-numa-nodes",
     "strict-cpu-reservation"});

constexpr auto refused_pairs = std::to_array<std::pair<Option, Option>>({
    {Option::across_cores, Option::full_pcpus},
    {Option::across_cores, Option::across_numa},
    {Option::across_cores, Option::uncore_cache},
    {Option::across_numa, Option::uncore_cache},
});

}  // namespace

Parsed<PolicyOptions> parse_policy_options(std::string_view list, const StaticOptions& defaults) {
  std::array<std::optional<bool>, option_names.size()> values = {
      defaults.full_pcpus_only, defaults.distribute_across_numa, defaults.distribute_across_cores,
      defaults.align_by_socket};
  for (const std::string_view entry : split_list(list)) {
    const auto equals = entry.find('=');
    const auto name = trim(entry.substr(0, equals));
    const auto option = parse_choice(name, option_names);
    if (!option) {
      return std::unexpected(fmt::format("{} is not an option; the nearest is {}", quote(name),
                                         nearest(name, option_names)));
    }
    const auto value =
        equals == std::string_view::npos ? true : parse_bool(entry.substr(equals + 1));
    if (!value) return std::unexpected(fmt::format("{}: {}", option_names[*option], value.error()));
    values[*option] = *value;
  }

  const auto on = [&](Option option) { return values[std::to_underlying(option)] == true; };
  for (const auto& [one, other] : refused_pairs) {
    if (!on(one) || !on(other)) continue;
    return std::unexpected(fmt::format("{} cannot go with {}; set one of them to false",
                                       option_names[std::to_underlying(one)],
                                       option_names[std::to_underlying(other)]));
  }
  return PolicyOptions{{.full_pcpus_only = on(Option::full_pcpus),
                        .distribute_across_numa = on(Option::across_numa),
                        .distribute_across_cores = on(Option::across_cores),
                        .align_by_socket = on(Option::by_socket)},
                       values[std::to_underlying(Option::strict_reservation)]};
}

std::string to_string(const PolicyOptions& options) {
  std::vector<std::string_view> names;
  for (const auto& [option, on] :
       {std::pair{Option::full_pcpus, options.placement.full_pcpus_only},
        std::pair{Option::across_numa, options.placement.distribute_across_numa},
        std::pair{Option::across_cores, options.placement.distribute_across_cores},
        std::pair{Option::by_socket, options.placement.align_by_socket},
        std::pair{Option::strict_reservation, options.strict_cpu_reservation == true}}) {
    if (on) names.push_back(option_names[std::to_underlying(option)]);
  }
  const bool lax = options.strict_cpu_reservation == false;
  if (lax) names.emplace_back("strict-cpu-reservation=false");
  return fmt::to_string(fmt::join(names, ","));
}

Parsed<void> check_policy_options(const StaticOptions& options, TopologyPolicy policy) {
  if (!options.align_by_socket || policy != TopologyPolicy::single_numa_node) return {};
  return std::unexpected("align-by-socket cannot go with the topology policy single-numa-node");
}

void apply_policy_options(const StaticOptions& options, Rules& rules) {
  const auto prefer = [](Strength& rule) { rule = std::max(rule, Strength::preferred); };
  if (options.full_pcpus_only) rules.core_use = CoreUse::whole_only;
  if (options.distribute_across_cores) rules.core_use = CoreUse::spread_preferred;
  if (options.distribute_across_numa) prefer(rules.even_nodes);
  if (options.align_by_socket) prefer(rules.fewest_sockets);
}

}  // namespace qrmd
