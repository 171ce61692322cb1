#pragma once

#include "engine/runtime/executor.h"

namespace kerf {

/// Why a run by `schedule` would not use the precision: `cpu` always computes in the net's own types. The other devices
/// refuse a precision that they lack when they compile.
Refusal precisionRefusal(const Schedule& schedule, Precision precision);

}  // namespace kerf
