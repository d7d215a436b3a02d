#pragma once

#include "host/status/history.h"
#include "state/machine.h"
#include "state/refusal.h"
#include "state/request.h"

// Turns a kubelet's requests into ours.

namespace qrmd::qrm {

namespace wire {
class ContainerRequest;
class PodRequest;
}  // namespace wire

// For UIDs too. Kubernetes allows no longer name.
constexpr std::size_t longest_name = 253;

enum class Purpose : std::uint8_t { hints, allocation };

// Where a request came in.
struct Arrival {
  const Machine& machine;
  Resource resource;
  Purpose purpose;
  status::History* history = nullptr;  // Is shown the pod's labels and annotations.
};

// An ephemeral container is read as an init container: over QRM, neither holds anything.
Result<Allocate> read(const wire::ContainerRequest& request, const Arrival& arrival);
Result<Allocate> read(const wire::PodRequest& request, const Arrival& arrival);

Result<> check_name(std::string_view field, std::string_view name);

}  // namespace qrmd::qrm
