#pragma once

#include "engine/base/registry.h"
#include "engine/runtime/device.h"

namespace kerf {

struct DeviceInfo {
    std::string name;
    bool available = false;
    std::string reason{};       ///< Why it is not available.
    std::string description{};  ///< The hardware and library.
};

/// A kind of device, found through Registry<Backend>. Its devices are named NAME or NAME:SUFFIX, as in "cuda:1", and
/// only the backend reads the suffix. Names are in lower case.
class Backend {
public:
    virtual ~Backend() = default;
    virtual std::string name() const = 0;
    /// Nothing where the suffix names no device on any machine. It must not load a driver.
    virtual std::optional<DeviceTraits> traits(std::string_view suffix) const = 0;
    /// Those on this machine. Throws an Error that says why there is none.
    virtual std::vector<DeviceInfo> devices() const = 0;
    /// Takes a suffix that traits() knows. Throws an Error that says why the device cannot be used.
    virtual DevicePtr open(std::string_view suffix) const = 0;
};

/// Nothing where no backend knows the name.
std::optional<DeviceTraits> traitsOf(std::string_view device);
/// The devices of every backend, and an entry that is not available for a backend that has none. It loads drivers.
std::vector<DeviceInfo> listDevices();
/// Throws an Error that says why the device cannot be used.
DevicePtr openDevice(std::string_view name);
/// Where a net runs when nothing says otherwise.
DevicePtr defaultDevice();

}  // namespace kerf
