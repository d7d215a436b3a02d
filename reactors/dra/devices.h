#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "state/snapshot.h"

// The L3 domains as DRA devices.

namespace qrmd::dra {

constexpr std::string_view driver = "cpu.qrmd.io";
constexpr std::string_view whole_l3_class = "l3.qrmd.io";
constexpr std::string_view capacity_name = "cpu";

// How a domain is sold. Only `shared` needs the feature gate DRAConsumableCapacity.
enum class Form : std::uint8_t {
  shared,  // One device, "l3-8". A claim takes some of its capacity, or all.
  whole,   // One device, "l3-8-whole", for one claim.
  slots,   // A device for each CPU, from "l3-8-slot-0". The node picks which CPU.
};

struct DeviceName {
  CpuId domain{};
  Form form = Form::shared;
  std::size_t slot = 0;

  static std::optional<DeviceName> parse(std::string_view text);
  std::string text() const;
};

// What claims may take of one domain, with what they hold already.
struct Stock {
  CpuSet domain;
  Form form = Form::shared;
  std::size_t cpus = 0;
  std::size_t step = 1;  // Requests are rounded up to a multiple of it.
  bool whole = false;    // All of it is the whole L3.

  bool operator==(const Stock&) const = default;
};

// Without shareable devices, the later half of the domains are sold whole, and the rest by CPU.
// Those that cannot be whole come first, since a scheduler takes the first that fits.
std::vector<Stock> stocks_of(const Snapshot& snapshot, bool shareable);

// The lists of devices, one for each ResourceSlice. Kubernetes 1.34's scheduler overlooks a second
// shareable device in a slice, so no slice holds two domains.
std::vector<nlohmann::json> device_lists(const Topology& topology,
                                         const std::vector<Stock>& stocks);

}  // namespace qrmd::dra
