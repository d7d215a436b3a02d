#pragma once

#include "plugins/policy.h"

namespace qrmd {

// The policies that this program hosts.
Policies hosted_policies();

}  // namespace qrmd
