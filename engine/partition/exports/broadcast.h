#pragma once

#include "engine/partition/exports/exports.h"

namespace kerf {

/// The partition as it is exported under AOTConfig::inBatchBroadcast: the net takes one row of each of
/// Plan::broadcastInputs, and each group that reads one starts with a Tile on axis 0. The groups are otherwise the
/// same.
Partition withBroadcastsInGroups(const Partition& partition);

}  // namespace kerf
