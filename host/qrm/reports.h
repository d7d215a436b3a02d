#pragma once

#include "state/snapshot.h"

// What a kubelet passes on through its pod-resources API. Neither claims to be a node resource,
// which would overwrite the capacity of the Node.

namespace qrmd::qrm {

namespace wire {
class AllocatableReply;
class UsageReply;
}  // namespace wire

wire::AllocatableReply report_allocatable(const Machine& machine, Resource resource);

// Empty for an unknown container, since an error would make the kubelet discard what the other
// plugins said. A grant that the whole pod owns is counted on its main container.
wire::UsageReply report_usage(const Snapshot& snapshot, Resource resource, const ContainerId& id);

}  // namespace qrmd::qrm
