#pragma once

#include <expected>
#include <filesystem>
#include <string>

#include "state/snapshot.h"

// One CDI file for each prepared claim. A runtime reads it, and gives the claim's containers the
// variables that name it and its CPUs.

namespace qrmd::dra {

// Such as "qrmd.io/cpu=claim-1f3c", for a kubelet to hand to the runtime.
std::string cdi_id(const ClaimUid& uid);

// A reader never sees half of the file.
std::expected<void, std::string> write_cdi_file(const std::filesystem::path& folder,
                                                const Topology& topology,
                                                const ResourceClaim& claim);

// Removes our files, but for those of these claims.
std::expected<void, std::string> prune_cdi_files(const std::filesystem::path& folder,
                                                 const ResourceClaims& kept);

}  // namespace qrmd::dra
