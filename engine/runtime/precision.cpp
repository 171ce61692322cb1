#include "engine/runtime/precision.h"

namespace kerf {

Refusal precisionRefusal(const Schedule& schedule, Precision precision) {
    if (precision == Precision::Fp32 || !isAllOnReference(schedule)) return {};
    return fmt::format("{} computes in the net's own types, so {} would have no effect; choose a device that has it",
                       hostDevice, precision);
}

}  // namespace kerf
