#include "state/dispatcher.h"

#include <future>

namespace qrmd {

Result<SnapshotPtr> Dispatcher::ask(Request request) {
  const auto answer = std::make_shared<std::promise<Result<SnapshotPtr>>>();
  auto future = answer->get_future();
  submit(std::move(request),
         [answer](Result<SnapshotPtr> result) { answer->set_value(std::move(result)); });
  return future.get();
}

}  // namespace qrmd
