#include "reactors/kubernetes/loop.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "reactors/kubernetes/libcurl.h"

namespace qrmd {

Loop::Alarm::Alarm(Loop& loop, std::function<void()> ring) : loop_(loop), ring_(std::move(ring)) {
  const std::scoped_lock lock{loop_.mutex_};
  loop_.alarms_.push_back(this);
}

Loop::Alarm::~Alarm() {
  const std::scoped_lock lock{loop_.mutex_};
  std::erase(loop_.alarms_, this);
}

void Loop::Alarm::set(Instant when) {
  {
    const std::scoped_lock lock{loop_.mutex_};
    if (when >= due_) return;
    due_ = when;
  }
  curl().multi_wakeup(loop_.multi_);
}

Loop::Loop() : multi_(curl().multi_init()) {
  if (multi_ == nullptr) throw std::runtime_error("libcurl could not start");
  // Two watches and one connection kept for writes.
  curl().multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 3L);
}

Loop::~Loop() {
  stop();
  curl().multi_cleanup(multi_);
}

void Loop::start() {
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void Loop::stop() { thread_ = {}; }

void Loop::post(std::function<void()> task) {
  {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
  }
  tasks_waiting_.set();
}

void Loop::add(Transfer transfer, std::function<void(int)> done) {
  transfers_[transfer] = std::move(done);
  curl().multi_add_handle(multi_, transfer);
}

void Loop::remove(Transfer transfer) {
  transfers_.erase(transfer);
  curl().multi_remove_handle(multi_, transfer);
}

void Loop::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "kubernetes");
  const std::stop_callback wake{stop, [this] { curl().multi_wakeup(multi_); }};
  while (!stop.stop_requested()) {
    try {
      finish_transfers();
      ring_alarms();
    } catch (const std::exception& error) {
      // A fault here must not take admission down with it.
      spdlog::error("kubernetes: {}", error.what());
    }
    curl().multi_poll(multi_, nullptr, 0, static_cast<int>(time_to_next_alarm().count()), nullptr);
  }
}

void Loop::finish_transfers() {
  int left = 0;
  curl().multi_perform(multi_, &left);
  while (const CURLMsg* message = curl().multi_info_read(multi_, &left)) {
    const CURLcode result = message->data.result;
    const auto done = std::move(transfers_.at(message->easy_handle));
    remove(message->easy_handle);
    done(result);
  }
}

void Loop::ring_alarms() {
  std::unique_lock lock{mutex_};
  // NOLINTNEXTLINE(modernize-loop-convert): alarms may come and go while one rings.
  for (std::size_t index = 0; index < alarms_.size(); ++index) {
    Alarm& alarm = *alarms_[index];
    if (alarm.due_ > Steady::now()) continue;
    alarm.due_ = Instant::max();
    lock.unlock();
    alarm.ring_();
    lock.lock();
  }
}

Milliseconds Loop::time_to_next_alarm() {
  const Instant now = Steady::now();
  Instant next = now + std::chrono::hours{1};
  const std::scoped_lock lock{mutex_};
  for (const Alarm* alarm : alarms_) next = std::min(next, alarm->due_);
  return std::chrono::ceil<Milliseconds>(std::max(next, now) - now);
}

void Loop::run_tasks() {
  std::unique_lock lock{mutex_};
  const auto tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (const auto& task : tasks) task();
}

}  // namespace qrmd
