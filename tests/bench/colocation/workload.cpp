// What runs in the benchmark's pods. Each role prints whole numbers, one on a line.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Arguments = std::vector<long>;

constexpr auto request_time = 200us;
constexpr std::size_t kib = 1024;
constexpr std::size_t mib = kib * kib;
constexpr long antagonist_threads = 8;

// Changes words all over a working set, so that it slows down when it loses its cache.
class Work {
 public:
  explicit Work(std::size_t bytes) : words_(bytes / sizeof(std::uint64_t), 1) {}

  void run(long steps) {
    for (; steps > 0; --steps) {
      state_ = state_ * 6364136223846793005U + 1;
      volatile auto& word = words_[(state_ >> 32U) & (words_.size() - 1)];
      word = word + state_;
    }
  }

 private:
  std::vector<std::uint64_t> words_;
  std::uint64_t state_ = 1;
};
constexpr std::size_t service_working_set = 256 * kib;

void in_threads(long count, const std::function<void(long)>& body) {
  std::vector<std::jthread> threads;
  for (long index = 0; index < count; ++index) threads.emplace_back(body, index);
}

void spin_for(Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
  }
}

// As the kubelet sets it for each class of pod.
void set_oom_score(int score) { std::ofstream{"/proc/self/oom_score_adj"} << score; }

// Prints the steps of work that make one request.
void calibrate(const Arguments& /*none*/) {
  constexpr long steps = 100'000;
  Work work{service_working_set};
  std::vector<Clock::duration> times(500);
  for (auto& time : times) {
    const auto start = Clock::now();
    work.run(steps);
    time = Clock::now() - start;
  }
  std::ranges::sort(times);
  std::cout << steps * request_time / times[times.size() / 2] << '\n';
}

// Requests arrive at random, whether or not the service keeps up, and the first free thread takes
// each. Prints the microseconds from each arrival after the warm-up to the end of its work.
void serve(const Arguments& arguments) {
  const long threads = arguments.at(0);
  const double busy_cpus = static_cast<double>(arguments.at(1)) / 1000;
  const long steps = arguments.at(2);
  const std::chrono::milliseconds warm_up{arguments.at(3)};
  const std::chrono::milliseconds length{arguments.at(4)};
  std::mt19937_64 random{static_cast<std::uint64_t>(arguments.at(5))};
  set_oom_score(750);
  const Work heap{64 * mib};

  std::exponential_distribution<double> gap{busy_cpus};
  std::vector<Clock::duration> arrivals{0s};
  while (arrivals.back() < warm_up + length) {
    arrivals.push_back(arrivals.back() + floor<Clock::duration>(gap(random) * request_time));
  }
  std::vector<Clock::duration> latencies(arrivals.size());
  std::atomic<std::size_t> next = 0;
  const auto start = Clock::now() + 10ms;
  in_threads(threads, [&](long /*index*/) {
    Work work{service_working_set};
    for (auto request = next++; request < arrivals.size(); request = next++) {
      std::this_thread::sleep_until(start + arrivals[request]);
      work.run(steps);
      latencies[request] = Clock::now() - start - arrivals[request];
    }
  });
  for (std::size_t request = 0; request < arrivals.size(); ++request) {
    if (arrivals[request] >= warm_up) std::cout << latencies[request] / 1us << '\n';
  }
}

void spin(const Arguments& arguments) {
  in_threads(arguments.empty() ? antagonist_threads : arguments[0], [](long) { spin_for(1h); });
}

void storm(const Arguments& /*none*/) {
  in_threads(antagonist_threads, [](long /*index*/) {
    for (;; std::this_thread::sleep_for(50us)) spin_for(50us);
  });
}

// Half the threads evict the caches, and the others use up the memory's bandwidth.
void thrash(const Arguments& /*none*/) {
  constexpr std::size_t size = 16 * mib;
  in_threads(antagonist_threads, [](long index) {
    if (index % 2 == 0) Work{size}.run(std::numeric_limits<long>::max());
    std::vector<char> bytes(size);
    while (std::memchr(bytes.data(), 1, size) == nullptr) {
      std::memmove(bytes.data(), &bytes[size / 2], size / 2);
    }
  });
}

// Grows until it is killed, and starts again as a container would.
void grow(const Arguments& /*none*/) {
  set_oom_score(1000);
  while (fork() != 0) wait(nullptr);
  in_threads(2, [](long /*index*/) {
    for (;;) {
      void* block = mmap(nullptr, mib, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (block != MAP_FAILED) std::memset(block, 1, mib);
      spin_for(1ms);
    }
  });
}

// Sleeps until SIGUSR1. Then prints the monotonic time in nanoseconds, and spins.
void pounce(const Arguments& /*none*/) {
  sigset_t signals{};
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::cout << 0 << '\n' << std::flush;
  sigwaitinfo(&signals, nullptr);
  std::cout << Clock::now().time_since_epoch() / 1ns << '\n' << std::flush;
  spin_for(1h);
}

// Two threads on one CPU wake each other. Prints the picoseconds of one switch, for many batches.
void ping_pong(const Arguments& /*none*/) {
  constexpr long batches = 25;
  constexpr long rounds = 1000;
  cpu_set_t here{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &here);
  std::array<std::array<int, 2>, 2> pipes{};
  if (sched_setaffinity(0, sizeof here, &here) != 0 || pipe(pipes[0].data()) != 0 ||
      pipe(pipes[1].data()) != 0) {
    return;
  }
  in_threads(2, [&](long side) {
    const int in = pipes.at(side == 0 ? 0 : 1)[0];
    const int out = pipes.at(side == 0 ? 1 : 0)[1];
    char ball = 0;
    if (side == 0) std::ignore = write(out, &ball, 1);
    for (long batch = 0; batch < batches; ++batch) {
      const auto start = Clock::now();
      for (long round = 0; round < rounds; ++round) {
        std::ignore = read(in, &ball, 1);
        std::ignore = write(out, &ball, 1);
      }
      if (side == 0) std::cout << (Clock::now() - start) / 1ns * 1000 / (2 * rounds) << '\n';
    }
  });
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(const Arguments&)> roles{
      {"calibrate", calibrate}, {"serve", serve}, {"spin", spin},     {"storm", storm},
      {"thrash", thrash},       {"grow", grow},   {"pounce", pounce}, {"ping-pong", ping_pong}};
  const auto role = count > 1 ? roles.find(words[1]) : roles.end();
  if (role == roles.end()) return 2;
  Arguments arguments;
  for (int index = 2; index < count; ++index) arguments.push_back(std::stol(words[index]));
  prctl(PR_SET_TIMERSLACK, 1);
  prctl(PR_SET_NAME, words[1]);  // So that a trace of the scheduler tells the roles apart.
  role->second(arguments);
}
