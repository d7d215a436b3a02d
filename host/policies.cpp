#include "host/policies.h"

#include "plugins/cpu/policy.h"
#include "plugins/memory/policy.h"

namespace qrmd {

Policies hosted_policies() {
  return {
      std::make_shared<CpuPolicy>(),
      std::make_shared<MemoryPolicy>(),
  };
}

}  // namespace qrmd
