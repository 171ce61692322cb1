#pragma once

#include "engine/partition/placement/net_facts.h"

namespace kerf {

/// Completes a cut that has `groupOf` and the device of each group: the groups' ops, inputs and outputs, and the
/// boundary.
void connectGroups(const NetFacts& net, Cut& cut);

}  // namespace kerf
