#pragma once

#include "state/descriptor.h"

namespace qrmd {

// From now on SIGTERM and SIGINT end the process at once, with status 0. For as long as there is
// nothing to tidy.
void exit_on_stop_signal();

// From now on they are kept for `await_stop_signal`, and a closed pipe ends nothing. Call it before
// any thread starts.
void hold_stop_signals();
void await_stop_signal();

// From now on SIGHUP ends nothing. It is kept for the descriptor, as stop signals are once they
// are held. Call it before any thread starts.
Descriptor open_signals();
// Waits for the next of them.
int take_signal(const Descriptor& signals);

}  // namespace qrmd
