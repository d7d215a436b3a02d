#include "host/stop_signals.h"

#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>

namespace qrmd {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

void exit_on_stop_signal() {
  for (const int signal : {SIGTERM, SIGINT}) {
    std::signal(signal, [](int /*signal*/) { std::_Exit(0); });
  }
}

void hold_stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void await_stop_signal() {
  const sigset_t signals = stop_signals();
  int received = 0;
  sigwait(&signals, &received);
}

Descriptor open_signals() {
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &hangup, nullptr);
  sigset_t signals = stop_signals();
  sigaddset(&signals, SIGHUP);
  Descriptor opened{signalfd(-1, &signals, SFD_CLOEXEC)};
  if (!opened) throw std::runtime_error(system_failure("cannot wait for signals").error());
  return opened;
}

int take_signal(const Descriptor& signals) {
  signalfd_siginfo received{};
  return read(signals.get(), &received, sizeof received) > 0 ? static_cast<int>(received.ssi_signo)
                                                             : 0;
}

}  // namespace qrmd
