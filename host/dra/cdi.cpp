#include "host/dra/cdi.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "state/claimants.h"
#include "state/descriptor.h"

namespace qrmd::dra {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kind = "qrmd.io/cpu";
constexpr std::string_view file_prefix = "qrmd.io-claim-";

std::string device_name(const ClaimUid& uid) { return "claim-" + uid.text; }

std::string cdi_text(const Topology& topology, const ResourceClaim& claim) {
  std::string variable = "QRMD_CLAIM_" + claim.uid.text;
  std::ranges::replace(variable, '-', '_');
  StringMap variables = claim_environment(topology, claim.cpus);
  variables[variable] = claim.cpus.list();
  // The version that containerd 1.7.0 knows. Nothing here needs a later one.
  nlohmann::json spec = {{"cdiVersion", "0.5.0"}, {"kind", kind}};
  nlohmann::json& device = spec["devices"][0];
  device["name"] = device_name(claim.uid);
  for (const auto& [name, value] : variables) {
    device["containerEdits"]["env"].push_back(fmt::format("{}={}", name, value));
  }
  return spec.dump(2) + "\n";
}

}  // namespace

std::string cdi_id(const ClaimUid& uid) { return fmt::format("{}={}", kind, device_name(uid)); }

std::expected<void, std::string> write_cdi_file(const fs::path& folder, const Topology& topology,
                                                const ResourceClaim& claim) {
  const fs::path file = folder / fmt::format("{}{}.json", file_prefix, claim.uid);
  const fs::path draft = fs::path{file}.replace_extension("tmp");
  std::error_code seen_on_opening;
  fs::create_directories(folder, seen_on_opening);
  std::ofstream out{draft};
  if (out << cdi_text(topology, claim)) out.close();
  if (out && std::rename(draft.c_str(), file.c_str()) == 0) return {};
  return system_failure("cannot write a CDI file in {}", quote(folder.native()));
}

std::expected<void, std::string> prune_cdi_files(const fs::path& folder,
                                                 const ResourceClaims& kept) try {
  if (!fs::is_directory(folder)) return {};
  for (const auto& file : fs::directory_iterator{folder}) {
    const std::string stem = file.path().stem();
    if (stem.starts_with(file_prefix) && !kept.contains({stem.substr(file_prefix.size())})) {
      fs::remove(file);
    }
  }
  return {};
} catch (const fs::filesystem_error& error) {
  return std::unexpected(fmt::format("cannot remove CDI files from {}: {}", quote(folder.native()),
                                     error.code().message()));
}

}  // namespace qrmd::dra
