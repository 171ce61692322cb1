#include "engine/base/text.h"
#include "engine/runtime/devices/cpu_device.h"
#include "engine/runtime/devices/dnnl/dnnl_device.h"

namespace kerf {
namespace {

/// A kind of device. Listing may load drivers, so it happens only for the kind that is asked about.
struct DeviceKind {
    std::string_view name;
    std::vector<DeviceInfo> (*list)();
    /// Takes the N of "name:N". Throws an Error that says why the device cannot be used.
    DevicePtr (*open)(int index);
};

#ifdef KERF_WITH_DNNL
constexpr DeviceKind dnnlKind{
    "dnnl", [] { return std::vector<DeviceInfo>{{"dnnl", true, "", describeProcessor() + "; " + describeDnnl()}}; },
    [](int) { return makeDnnlDevice(); }};
#else
constexpr DeviceKind dnnlKind{"dnnl",
                              [] { return std::vector<DeviceInfo>{{"dnnl", false, "this build has no oneDNN"}}; },
                              [](int) -> DevicePtr { fail("this build has no oneDNN"); }};
#endif

constexpr DeviceKind kinds[] = {
    {"cpu", [] { return std::vector<DeviceInfo>{{"cpu", true, "", describeProcessor() + "; reference kernels"}}; },
     [](int) { return makeCpuDevice(); }},
    dnnlKind,
};

}  // namespace

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> devices;
    for (const DeviceKind& kind : kinds) std::ranges::move(kind.list(), std::back_inserter(devices));
    return devices;
}

DevicePtr openDevice(std::string_view name) {
    const std::vector<std::string> parts = splitList(lowercase(name), ':');
    const int64_t index = parts.size() == 2 ? parseInteger(parts[1]).value_or(-1) : 0;
    std::string known;
    for (const DeviceKind& kind : kinds) {
        if (!parts.empty() && parts.size() <= 2 && parts[0] == kind.name && index >= 0 && index < 1024) {
            return withContext(fmt::format("device {} is not available", name), [&] { return kind.open(int(index)); });
        }
        known += fmt::format("{}{}", known.empty() ? "" : ", ", kind.name);
    }
    fail("there is no device \"{}\"; the devices are {}", name, known);
}

}  // namespace kerf
