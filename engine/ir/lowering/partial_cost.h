#pragma once

#include "engine/ir/lowering/cost_meter.h"

namespace kerf {

/// A lower limit for a node that could not be lowered: what its nested nets cost up to where they stopped.
Cost partialCostOf(const Node& node, const NestedCosts& nested);

}  // namespace kerf
