#pragma once

#include "host/config/config.h"
#include "state/parsing.h"
#include "state/refusal.h"

namespace qrmd {

// Fills a ledger that has never been used from the checkpoints in `config.migrate_from`, in one
// transaction. Those files are only read. After a refusal the ledger is still unused.
Result<> migrate(const Config& config, const std::shared_ptr<const Machine>& machine);

// How many pods that would take over, changing nothing. Absent where no migration is due.
Parsed<std::optional<std::size_t>> rehearse_migration(
    const Config& config, const std::shared_ptr<const Machine>& machine);

}  // namespace qrmd
