#include <poll.h>
#include <sys/inotify.h>

#include "metrics/cgroup_use.h"
#include "tests/bench/colocation/experiments.h"
#include "tests/support/eventually.h"

namespace qrmd::colocation {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int patience_ms = 2000;

struct Reaction {
  Milliseconds time{};
  Milliseconds offender_ran{};  // Far less than `time` where the scheduler itself held it back.
};

// Timed from outside: the offender tells when it began, and the kernel when its quota is written.
Reaction time_one_reaction(Stage& stage, int trial) {
  const auto pod = stage.add_pod(fmt::format("offender-{}", trial), Class::reclaimed, {100});
  const auto offender = stage.run(pod, {"pounce"});
  stage.await_daemon();
  if (!eventually([&] { return !offender->output().empty(); })) {
    throw std::runtime_error("the offender did not start");
  }

  const Descriptor writes{inotify_init1(IN_CLOEXEC)};
  const auto quota = path_of(stage.cgroups().at(pod), stage.cgroups().quota_file);
  inotify_add_watch(writes.get(), quota.c_str(), IN_MODIFY);
  const auto used = [&] { return cpu_time(stage.cgroups().at(pod)).value().used; };
  const auto used_before = used();
  const auto signalled = Clock::now();
  kill(offender->id(), SIGUSR1);

  Clock::time_point throttled;
  for (pollfd file{writes.get(), POLLIN};;) {
    const bool written = poll(&file, 1, patience_ms) > 0;
    throttled = Clock::now();
    if (!written || stage.cgroups().has_cpu_limit(pod)) break;
    std::array<char, 4096> events{};
    std::ignore = read(writes.get(), events.data(), events.size());
  }
  const auto offender_ran = used() - used_before;
  const auto printed = numbers_from(*offender);
  const Clock::time_point onset =
      printed.size() > 1 ? Clock::time_point{Clock::duration{std::llround(printed[1])}} : signalled;
  // Dying takes CPU time too.
  stage.cgroups().set_cpu_limit(pod, std::nullopt);
  stage.remove_pod(pod);
  return {throttled - onset, offender_ran};
}

}  // namespace

double measure_reaction(Stage& stage, int trials) {
  stage.start_daemon();
  const auto victim = stage.run(stage.add_pod("victim", Class::shared, {1000}),
                                {"spin", std::to_string(Stage::cpu_count)});
  // At its usual weight the tier harms the victim only now and then, and an onset cannot be staged.
  stage.cgroups().set_shares("kubepods/besteffort", 1024);

  std::vector<double> times;
  Reaction worst;
  // The observer must not itself wait for a CPU.
  const sched_param urgent{1};
  sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &urgent);
  for (int trial = 0; trial < trials; ++trial) {
    const Reaction reaction = time_one_reaction(stage, trial);
    times.push_back(reaction.time.count());
    if (reaction.time > worst.time) worst = reaction;
  }
  const sched_param usual{};
  sched_setscheduler(0, SCHED_OTHER, &usual);
  stage.clear();

  fmt::print(
      "reaction: median {:.1f} ms, p99 {:.1f} ms in {} trials; "
      "the worst took {:.1f} ms, of which the offender ran {:.1f}\n",
      quantile(times, 0.5), quantile(times, 0.99), trials, worst.time.count(),
      worst.offender_ran.count());
  return quantile(times, 0.99);
}

}  // namespace qrmd::colocation
