#pragma once

#include <future>

#include "reactors/kubernetes/client.h"

namespace qrmd {

// The Kubernetes client, for a command or a test that waits for each reply.
class ApiCaller {
 public:
  explicit ApiCaller(Cluster cluster) : client(loop, std::move(cluster), registry) { loop.start(); }
  ApiCaller(const ApiCaller&) = delete;
  ApiCaller& operator=(const ApiCaller&) = delete;
  ~ApiCaller() { loop.stop(); }

  Reply call(Call call) {
    std::promise<Reply> reply;
    loop.post(
        [&] { client.send(std::move(call), [&](const Reply& got) { reply.set_value(got); }); });
    return reply.get_future().get();
  }
  Reply call(Verb verb, const std::string& path, const std::string& body = {}) {
    return call({"direct", verb, path, body});
  }

  prometheus::Registry registry;
  Loop loop;
  Client client;
};

}  // namespace qrmd
