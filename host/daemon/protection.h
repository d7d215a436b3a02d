#pragma once

#include "host/config/config.h"
#include "reactors/suppression/suppressor.h"

namespace qrmd {

// Starts the suppressor on the best sensor that the kernel allows, and notes any lesser one for
// /readyz. Null where there is none, or none is wanted. The topology must outlive it.
std::unique_ptr<Suppressor> start_protection(const Config& config, const Topology& topology,
                                             const Suppressor::Context& context);

}  // namespace qrmd
