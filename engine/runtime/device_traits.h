#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kerf {

/// The name of the device that runs the reference kernels, and of the host's target in plans. Whatever another device
/// refuses falls back to it.
inline constexpr const char* hostDevice = "cpu";

/// Anything but Fp32 is used only on request.
enum class Precision { Fp32, Tf32, Bf16, Fp16 };

std::string_view toString(Precision precision);

/// The figures of a roofline estimate. 0 means unknown, or for memory no limit.
struct Hardware {
    double memoryBytes = 0;
    double peakFlops = 0;      ///< A second.
    double bandwidth = 0;      ///< Bytes a second, to its own memory.
    double linkSpeed = 0;      ///< Bytes a second, to and from the host.
    double launchSeconds = 0;  ///< For each group.

    bool operator==(const Hardware&) const = default;
};

/// What is known of a device without opening it, and so also on a machine that lacks it. The defaults fit an
/// accelerator.
struct DeviceTraits {
    /// It runs each op's reference kernel in the net's own types, and fuses nothing.
    bool isReference = false;
    /// It computes on the host's processor and memory.
    bool isOnHost = false;
    std::vector<Precision> precisions{Precision::Fp32};
    /// Nominal figures, for estimates.
    Hardware hardware{.peakFlops = 10e12, .bandwidth = 500e9, .linkSpeed = 16e9, .launchSeconds = 20e-6};
    /// Above 0, it may run nets for which no device is named. The highest that is available does.
    int defaultPriority = 0;
    /// The values of DeviceTypeProto that stand for it, by name. Exported nets carry the first, or else CPU.
    std::vector<std::string> deviceTypes{};
};

}  // namespace kerf
