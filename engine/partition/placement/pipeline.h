#pragma once

#include "engine/partition/placement/placer.h"

namespace kerf {

/// Divides the net, in its own order, into Plan::pipeline stages on the plan's target. Of the divisions that fit the
/// memory and whose slowest stage is within 5% of the best, it takes the one with the fewest bytes crossing. It
/// cuts an ONNX net only where the types of all crossing values are known, if there is such a division.
Grouping splitIntoStages(const Placer& placer, const Plan& plan);

}  // namespace kerf
