#include "engine/runtime/device.h"

#include "engine/runtime/backend.h"

namespace kerf {

std::string_view toString(Precision precision) {
    constexpr std::array<std::string_view, 4> names = {"fp32", "tf32", "bf16", "fp16"};
    return names[size_t(precision)];
}

DeviceTraits Device::traits() const { return traitsOf(name()).value_or(DeviceTraits()); }

void Device::requirePrecision(Precision precision) const {
    const DeviceTraits own = traits();
    require(own.isReference || std::ranges::count(own.precisions, precision) > 0, "{} computes in {}, not in {}",
            name(), fmt::format("{}", fmt::join(own.precisions, " or ")), precision);
}

}  // namespace kerf
