#pragma once

// The name of the thread on which qrmd reclaims memory on purpose. The probes pass it over, and
// know it by name since they see no PID namespace.
#define CHORES_THREAD "qrmd-chores"
