#include "reactors/dra/devices.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <ranges>

#include "state/domains.h"

namespace qrmd::dra {
namespace {

using Json = nlohmann::json;

constexpr std::size_t most_devices_in_a_slice = 128;

// Claims made while the domain was sold in another form, which a scheduler no longer counts.
std::size_t sold_otherwise(const Snapshot& snapshot, const Stock& stock) {
  std::size_t cpus = 0;
  for (const auto& [uid, claim] : snapshot.claims()) {
    for (const DomainShare& share : claim.shares) {
      const auto name = DeviceName::parse(share.device);
      if (share.among == stock.domain && (!name || name->form != stock.form)) cpus += share.cpus;
    }
  }
  return cpus;
}

// By the settings alone, so that the split does not move as pods come and go.
void split(const Machine& machine, std::vector<Stock>& stocks) {
  std::size_t wanted = (stocks.size() + 1) / 2;
  for (Stock& stock : stocks | std::views::reverse) {
    const bool whole = wanted > 0 && can_be_whole(machine, stock.domain);
    stock.form = whole ? Form::whole : Form::slots;
    if (whole) --wanted;
  }
}

Json capacity_of(const Stock& stock) {
  const auto all = std::to_string(stock.cpus);
  const auto step = std::to_string(stock.step);
  // A request that names no amount takes it all, which is how a whole L3 is claimed.
  Json policy = {{"default", all}};
  // The API server refuses a range that has only one value.
  if (stock.cpus == stock.step) {
    policy["validValues"] = Json::array({all});
  } else {
    policy["validRange"] = {{"min", step}, {"step", step}};
  }
  return {{"value", all}, {"requestPolicy", std::move(policy)}};
}

Json device(const Topology& topology, const Stock& stock, std::size_t slot) {
  const CpuId first = stock.domain.front();
  Json device = {{"name", DeviceName{first, stock.form, slot}.text()}};
  Json& attributes = device["attributes"];
  attributes["l3"]["int"] = format_as(first);
  attributes["size"]["int"] = stock.domain.size();
  attributes["wholeL3"]["bool"] = stock.whole && stock.form != Form::slots;
  attributes["divisible"]["bool"] = stock.form != Form::whole;
  attributes["socket"]["int"] = topology.socket_of(topology.node_of(first));
  if (const NodeSet nodes = topology.nodes_of(stock.domain); nodes.size() == 1) {
    attributes["resource.kubernetes.io/numaNode"]["int"] = format_as(nodes.front());
  }
  if (stock.form == Form::shared) {
    device["allowMultipleAllocations"] = true;
    device["capacity"][capacity_name] = capacity_of(stock);
  }
  return device;
}

}  // namespace

std::optional<DeviceName> DeviceName::parse(std::string_view text) {
  std::uint16_t domain = 0;
  std::size_t slot = 0;
  std::from_chars(text.begin() + (text.find('-') + 1), text.end(), domain);
  std::from_chars(text.begin() + (text.rfind('-') + 1), text.end(), slot);
  for (const Form form : {Form::shared, Form::whole, Form::slots}) {
    if (const DeviceName name{CpuId{domain}, form, slot}; name.text() == text) return name;
  }
  return std::nullopt;
}

std::string DeviceName::text() const {
  if (form == Form::slots) return fmt::format("l3-{}-slot-{}", domain, slot);
  return fmt::format("l3-{}{}", domain, form == Form::whole ? "-whole" : "");
}

std::vector<Stock> stocks_of(const Snapshot& snapshot, bool shareable) {
  const Topology& topology = snapshot.topology();
  std::vector<Stock> stocks;
  for (const CpuSet& domain : domains_of(topology, snapshot.settings().dra_cpus)) {
    stocks.push_back({domain});
  }
  if (!shareable) split(snapshot.machine(), stocks);

  const bool by_cores = shareable && snapshot.settings().static_options.full_pcpus_only;
  const CpuSet all = cpus_for_claims(snapshot);
  const CpuSet on_sale = by_cores ? topology.whole_cores(all) : all;
  for (Stock& stock : stocks) {
    if (by_cores) stock.step = topology.siblings(stock.domain.front()).size();
    stock.cpus = on_sale.overlap(stock.domain);
    stock.cpus -= std::min(stock.cpus, sold_otherwise(snapshot, stock));
    stock.cpus -= stock.cpus % stock.step;
    stock.whole =
        stock.cpus == stock.domain.size() && can_be_whole(snapshot.machine(), stock.domain);
  }
  std::erase_if(stocks, [](const Stock& stock) {
    return stock.cpus == 0 || (stock.form == Form::whole && !stock.whole);
  });
  std::ranges::stable_sort(stocks, {}, &Stock::whole);
  return stocks;
}

std::vector<Json> device_lists(const Topology& topology, const std::vector<Stock>& stocks) {
  std::vector<Json> lists;
  for (const Stock& stock : stocks) {
    for (std::size_t slot = 0; slot < (stock.form == Form::slots ? stock.cpus : 1); ++slot) {
      if (slot % most_devices_in_a_slice == 0) lists.emplace_back();
      lists.back().push_back(device(topology, stock, slot));
    }
  }
  return lists;
}

}  // namespace qrmd::dra
