#pragma once

#include "host/rpc/server.h"
#include "host/status/history.h"
#include "state/dispatcher.h"
#include "state/throttles.h"

namespace prometheus {
class Registry;
}

namespace qrmd::qrm {

// Every method of the ResourcePlugin service, for one resource. The registry must outlive the
// dispatcher, which may hold calls that are being timed.
rpc::Methods plugin_service(Resource resource, Dispatcher& dispatcher,
                            const ThrottleOverlay& throttles, status::History& history,
                            prometheus::Registry& registry);

}  // namespace qrmd::qrm
