#include "host/qrm/service.h"

#include "host/qrm/allocations.h"
#include "host/qrm/listing.h"
#include "host/qrm/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "host/qrm/reports.h"
#include "host/qrm/requests.h"
#include "host/rpc/durations.h"

namespace qrmd::qrm {
namespace {

using rpc::CallPtr;
using rpc::Code;

// Never a code that a client would take for a missing plugin or method.
Code code_of(Cause cause) {
  switch (cause) {
    case Cause::invalid:
      return Code::invalid_argument;
    case Cause::cpu:
    case Cause::memory:
    case Cause::alignment:
    case Cause::limit:
      return Code::resource_exhausted;
    case Cause::fixed:
      return Code::failed_precondition;
    case Cause::stale:
      return Code::aborted;
    case Cause::storage:
    case Cause::internal:
      return Code::internal;
  }
  std::unreachable();
}

void fail(const CallPtr& call, const Refusal& refusal) {
  call->finish({code_of(refusal.cause), refusal.message});
}

// A reply that repeats who asked.
template <class Reply, class Wire>
Reply reply_to(const Wire& request, Resource resource) {
  Reply reply;
  reply.set_pod_uid(request.pod_uid());
  reply.set_pod_namespace(request.pod_namespace());
  reply.set_pod_name(request.pod_name());
  reply.set_resource_name(std::string{to_string(resource)});
  if constexpr (std::is_same_v<Wire, wire::ContainerRequest>) {
    reply.set_container_name(request.container_name());
    reply.set_container_type(request.container_type());
    reply.set_container_index(request.container_index());
  }
  return reply;
}

struct Service {
  Resource resource;
  Dispatcher* dispatcher;
  const ThrottleOverlay* throttles;
  status::History* history;
  std::shared_ptr<Listing> listing = std::make_shared<Listing>(resource);

  // Fails the call where the request cannot be read.
  template <class Wire>
  Result<Allocate> read_or_fail(const Wire& request, Purpose purpose, const CallPtr& call) const {
    auto allocate = read(request, {dispatcher->snapshot()->machine(), resource, purpose, history});
    if (!allocate) {
      const auto cut = [](const std::string& name) { return name.substr(0, longest_name); };
      dispatcher->report(
          {{cut(request.pod_uid())}, cut(request.pod_namespace()), cut(request.pod_name())},
          allocate.error());
      fail(call, allocate.error());
    }
    return allocate;
  }

  template <class Wire, class Reply>
  void hints(const Wire& request, const CallPtr& call) const {
    const auto asked = read_or_fail(request, Purpose::hints, call);
    if (!asked) return;
    const auto offers = asked->intent.container.role == Role::init
                            ? Hints{}
                            : dispatcher->hints(resource, asked->intent);
    if (!offers) {
      fail(call, offers.error());
      return;
    }
    auto reply = reply_to<Reply>(request, resource);
    // An entry with no hints would say that the pod fits nowhere.
    if (!offers->empty()) {
      auto& entry = *reply.add_resource_hints();
      entry.set_key(reply.resource_name());
      for (const Hint& hint : *offers) {
        write_hint(hint.nodes, hint.preferred, *entry.mutable_value()->add_hints());
      }
    }
    call->reply(reply);
  }

  template <class Wire, class Reply>
  void allocate(const Wire& request, const CallPtr& call) const {
    auto asked = read_or_fail(request, Purpose::allocation, call);
    if (!asked) return;
    auto head = reply_to<Reply>(request, resource);
    if (asked->intent.container.role == Role::init) {
      call->reply(head);
      return;
    }
    auto answer = [call, reply = std::move(head), granted = resource, overlay = throttles,
                   id = ContainerId{asked->intent.pod.uid, asked->intent.container.name}](
                      const Result<SnapshotPtr>& ledger) mutable {
      if (!ledger) {
        fail(call, ledger.error());
        return;
      }
      AllocationWriter writer{**ledger, overlay->get(), granted};
      const Pod* pod = (*ledger)->pods().find(id.pod);
      if (pod != nullptr && writer.holds(*pod, id.name)) {
        writer.write(*pod, id.name, *reply.mutable_allocation_result());
      }
      call->reply(reply);
    };
    dispatcher->submit(std::move(*asked), std::move(answer));
  }

  void remove(const wire::RemovePodRequest& request, const CallPtr& call) const {
    if (const auto named = check_name("pod_uid", request.pod_uid()); !named) {
      fail(call, named.error());
      return;
    }
    dispatcher->submit(Remove{{request.pod_uid()}}, [call](const Result<SnapshotPtr>& ledger) {
      if (ledger) {
        call->reply(wire::Empty{});
      } else {
        fail(call, ledger.error());
      }
    });
  }

  void reconcile(const wire::Empty& /*request*/, const CallPtr& call) const {
    google::protobuf::Arena arena;
    auto& reply = *google::protobuf::Arena::CreateMessage<wire::EncodedNodeAllocations>(&arena);
    listing->write(dispatcher->snapshot(), throttles->get(), reply);
    call->reply(reply);
  }

  void usage(const wire::UsageRequest& request, const CallPtr& call) const {
    call->reply(report_usage(*dispatcher->snapshot(), resource,
                             {{request.pod_uid()}, request.container_name()}));
  }

  void allocatable(const wire::Empty& /*request*/, const CallPtr& call) const {
    call->reply(report_allocatable(dispatcher->snapshot()->machine(), resource));
  }

  template <class Wire>
  rpc::Handler handler(void (Service::*method)(const Wire&, const CallPtr&) const) const {
    return rpc::taking<Wire>(std::bind_front(method, *this));
  }
};

void tell_options(std::string_view /*request*/, const CallPtr& call) {
  wire::Options options;
  options.set_with_topology_alignment(true);
  options.set_need_reconcile(true);
  call->reply(options);
}

void agree(std::string_view /*request*/, const CallPtr& call) { call->reply(wire::Empty{}); }

// The clock stops when the handler, or whoever it left the call with, lets the call go.
rpc::Handler timed(rpc::Handler handler, prometheus::Histogram& seconds) {
  using Clock = std::chrono::steady_clock;
  return [handler = std::move(handler), &seconds](std::string_view request, const CallPtr& call) {
    const auto stop = [call, &seconds, start = Clock::now()](rpc::Call* /*unowned*/) {
      seconds.Observe(std::chrono::duration<double>{Clock::now() - start}.count());
    };
    handler(request, CallPtr{call.get(), stop});
  };
}

}  // namespace

rpc::Methods plugin_service(Resource resource, Dispatcher& dispatcher,
                            const ThrottleOverlay& throttles, status::History& history,
                            prometheus::Registry& registry) {
  using wire::ContainerRequest;
  using wire::PodRequest;
  const Service service{resource, &dispatcher, &throttles, &history};
  const std::map<std::string, rpc::Handler> handlers{
      {"GetResourcePluginOptions", tell_options},
      {"GetTopologyHints",
       service.handler(&Service::hints<ContainerRequest, wire::ContainerHints>)},
      {"GetPodTopologyHints", service.handler(&Service::hints<PodRequest, wire::PodHints>)},
      {"Allocate",
       service.handler(&Service::allocate<ContainerRequest, wire::ContainerAllocation>)},
      {"AllocateForPod", service.handler(&Service::allocate<PodRequest, wire::PodAllocation>)},
      {"PreStartContainer", agree},
      {"RemovePod", service.handler(&Service::remove)},
      {"GetResourcesAllocation", service.handler(&Service::reconcile)},
      {"GetTopologyAwareResources", service.handler(&Service::usage)},
      {"GetTopologyAwareAllocatableResources", service.handler(&Service::allocatable)},
  };

  rpc::Methods methods;
  for (const auto& [name, handler] : handlers) {
    methods[plugin_method(name)] =
        timed(handler, rpc::durations(registry, door_name(resource), name));
  }
  return methods;
}

}  // namespace qrmd::qrm
