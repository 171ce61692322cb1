#include "engine/runtime/precision.h"

namespace kerf {

Refusal precisionRefusal(const Schedule& schedule, Precision precision) {
    const auto isOnCpu = [](const Stage& stage) { return stage.device->name() == "cpu"; };
    if (precision == Precision::Fp32 || !std::ranges::all_of(schedule, isOnCpu)) return {};
    return fmt::format("cpu computes in the net's own types, so {} would have no effect; choose a device that has it",
                       precision);
}

}  // namespace kerf
