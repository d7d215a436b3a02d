#pragma once

#include <array>
#include <filesystem>

#include "host/rpc/server.h"
#include "reactors/dra/claim_reader.h"

namespace qrmd::dra {

constexpr std::array versions{"v1", "v1beta1"};

// NodePrepareResources and NodeUnprepareResources. Each claim gets its own answer. None is prepared
// while the kubelet in `kubelet_dir` pins containers itself.
rpc::Methods plugin_service(Dispatcher& dispatcher, const ClaimReader& reader,
                            const std::filesystem::path& cdi_dir,
                            const std::filesystem::path& kubelet_dir);

}  // namespace qrmd::dra
