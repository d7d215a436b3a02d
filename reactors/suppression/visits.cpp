#include "reactors/suppression/visits.h"

#include <sched.h>
#include <unistd.h>

#include <array>

namespace qrmd {

std::size_t visit_cpus(const CpuSet& cpus) {
  // One cpu_set_t holds 1,024 CPUs, and the kernel fills no mask that is too short for the machine.
  using Mask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;
  Mask usual{};
  if (sched_getaffinity(getpid(), sizeof usual, usual.data()) != 0) return 0;
  std::size_t reached = 0;
  for (const CpuId cpu : cpus) {
    Mask only{};
    CPU_SET_S(format_as(cpu), sizeof only, only.data());
    if (sched_setaffinity(0, sizeof only, only.data()) == 0) ++reached;
  }
  sched_setaffinity(0, sizeof usual, usual.data());
  return reached;
}

}  // namespace qrmd
