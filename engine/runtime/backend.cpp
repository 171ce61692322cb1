#include "engine/runtime/backend.h"

#include "engine/base/text.h"
#include "engine/runtime/host/cpu_device.h"

namespace kerf {
namespace {

/// The backend that a device's name starts with, or null, and the suffix.
std::pair<const Backend*, std::string_view> parseDeviceName(std::string_view name) {
    const size_t colon = name.find(':');
    for (const Backend* backend : Registry<Backend>::all()) {
        if (backend->name() == name.substr(0, colon))
            return {backend, colon == std::string_view::npos ? "" : trimmed(name.substr(colon + 1))};
    }
    return {};
}

}  // namespace

std::optional<DeviceTraits> traitsOf(std::string_view device) {
    const auto [backend, suffix] = parseDeviceName(device);
    return backend && !device.ends_with(':') ? backend->traits(suffix) : std::nullopt;
}

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> devices;
    for (const Backend* backend : Registry<Backend>::all()) {
        try {
            std::ranges::move(backend->devices(), std::back_inserter(devices));
        } catch (const Error& error) {
            devices.push_back({backend->name(), false, error.what()});
        }
    }
    return devices;
}

DevicePtr openDevice(std::string_view name) {
    std::string device = lowercase(trimmed(name));
    // A backend with a single device numbers none, but that device is its first all the same.
    if (device.ends_with(":0") && !traitsOf(device)) device.resize(device.size() - 2);
    if (traitsOf(device)) {
        const auto parsed = parseDeviceName(device);
        return withContext(fmt::format("device {} is not available", name),
                           [&] { return parsed.first->open(parsed.second); });
    }
    std::vector<std::string> known;
    for (const Backend* backend : Registry<Backend>::all()) known.push_back(backend->name());
    fail("there is no device \"{}\"; the devices are {}", name, fmt::to_string(fmt::join(known, ", ")));
}

DevicePtr defaultDevice() {
    DevicePtr best = makeCpuDevice();
    for (const Backend* backend : Registry<Backend>::all()) {
        const std::optional<DeviceTraits> traits = backend->traits("");
        try {
            if (traits && traits->defaultPriority > best->traits().defaultPriority) best = backend->open("");
        } catch (const Error&) {
            continue;  // It is not on this machine.
        }
    }
    return best;
}

}  // namespace kerf
