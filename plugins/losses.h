#pragma once

#include <span>

#include "plugins/admission.h"

namespace qrmd {

// Names the first few pods with their reasons, and counts the rest.
std::string list_losses(std::span<const Dropped> losses);

}  // namespace qrmd
