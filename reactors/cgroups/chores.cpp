#include "reactors/cgroups/chores.h"

#include <pthread.h>

#include "metrics/pressure/chores_thread.h"

namespace qrmd {

void Chores::post(const std::string& name, Chore chore) {
  const std::scoped_lock lock{mutex_};
  if (chores_.insert_or_assign(name, std::move(chore)).second) order_.push_back(name);
  posted_.notify_one();
}

std::size_t Chores::waiting() const {
  const std::scoped_lock lock{mutex_};
  return order_.size();
}

void Chores::stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Chores::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), CHORES_THREAD);
  std::unique_lock lock{mutex_};
  while (posted_.wait(lock, stop, [&] { return !order_.empty(); }) && !stop.stop_requested()) {
    auto chore = chores_.extract(order_.front());
    order_.pop_front();
    lock.unlock();
    const bool unfinished = chore.mapped()();
    lock.lock();
    if (unfinished && !chores_.contains(chore.key())) {
      order_.push_back(chore.key());
      chores_.insert(std::move(chore));
    }
  }
}

}  // namespace qrmd
