// An external advisor to start from. It lets reclaimed pods request half of the CPUs that they
// can run on, and leaves memory to the built-in advisor.
//
//   build/example-advisor DIR &
//   build/qrmd run --advisor-dir DIR

#include <fmt/ranges.h>

#include "host/advisor/cpu_advisor.pb.h"
#include "host/advisor/protocol.h"
#include "host/rpc/server.h"
#include "host/stop_signals.h"
#include "state/advice.h"

namespace {

using namespace qrmd;

void advise_cpu(const cpuadvisor::AdviceRequest& request, const rpc::CallPtr& call) {
  const auto pool = request.owners().find(std::string{reclaim_pool});
  if (pool == request.owners().end() || !pool->second.entries().contains("")) {
    call->finish({rpc::Code::invalid_argument, "the request lists no reclaim pool"});
    return;
  }
  std::vector<std::string> headroom;
  for (const auto& [node, list] : pool->second.entries().at("").holding().cpus()) {
    const auto cpus = static_cast<double>(CpuSet::parse(list).value_or(CpuSet{}).size());
    headroom.push_back(fmt::format(R"("{}":{})", node, cpus / 2));
  }
  // A reply with no entries leaves the sizes of the pools to qrmd.
  cpuadvisor::Advice advice;
  auto& knobs = *advice.add_knobs()->mutable_values()->mutable_by_name();
  knobs[cpu_headroom_knob] = fmt::format("{{{}}}", fmt::join(headroom, ","));
  call->reply(advice);
}

void advise_memory(const advisorsvc::AdviceRequest& /*request*/, const rpc::CallPtr& call) {
  call->reply(advisorsvc::Advice{});
}

auto serve(const char* dir, Resource resource, const rpc::Handler& advise) {
  auto server = rpc::Server::start(advisor_socket(dir, resource),
                                   {{advisor_method(resource, "GetAdvice"), advise}});
  if (!server) fmt::print(stderr, "example-advisor: {}\n", server.error());
  return server;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2 || arguments[1][0] == '-') {
    fmt::print(stderr, "usage: example-advisor DIR\n");
    return 2;
  }
  hold_stop_signals();

  const char* dir = arguments[1];
  const auto cpu = serve(dir, Resource::cpu, rpc::taking<cpuadvisor::AdviceRequest>(advise_cpu));
  const auto memory =
      serve(dir, Resource::memory, rpc::taking<advisorsvc::AdviceRequest>(advise_memory));
  if (!cpu || !memory) return 1;
  await_stop_signal();
}
