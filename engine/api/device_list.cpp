#include "engine/api/default_device.h"
#include "engine/backends/cuda/cuda_device.h"
#include "engine/backends/dnnl/dnnl_device.h"
#include "engine/backends/opencl/opencl_device.h"
#include "engine/base/text.h"
#include "engine/runtime/host/cpu_device.h"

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

/// A kind of which a machine may have several, or none.
struct Accelerators {
    std::string_view name;
    /// Throws an Error that says why there is none.
    std::vector<std::string> (*describe)();
    DevicePtr (*openOne)(std::string name, int index) = nullptr;

    std::string nameOf(size_t index) const {
        return index == 0 ? std::string(name) : fmt::format("{}:{}", name, index);
    }

    std::vector<DeviceInfo> list() const {
        std::vector<DeviceInfo> devices;
        try {
            for (const std::string& description : describe())
                devices.push_back({nameOf(devices.size()), true, "", description});
        } catch (const Error& error) {
            devices.push_back({nameOf(0), false, error.what()});
        }
        return devices;
    }

    DevicePtr open(int index) const {
        const size_t count = describe().size();
        require(index < count, "the last one here is {}:{}", name, count - 1);
        return openOne(nameOf(index), index);
    }
};

#ifdef KERF_WITH_CUDA
constexpr Accelerators cuda{"cuda", describeCudaDevices, openCudaDevice};
#else
constexpr Accelerators cuda{"cuda", []() -> std::vector<std::string> { fail("this build has no CUDA"); }};
#endif
#ifdef KERF_WITH_OPENCL
constexpr Accelerators openCl{"opencl", describeOpenClDevices, openOpenClDevice};
#else
constexpr Accelerators openCl{"opencl", []() -> std::vector<std::string> { fail("this build has no OpenCL"); }};
#endif

constexpr DeviceKind kinds[] = {
    {"cpu", [] { return std::vector<DeviceInfo>{{"cpu", true, "", describeProcessor() + "; reference kernels"}}; },
     [](int) { return makeCpuDevice(); }},
    dnnlKind,
    {cuda.name, [] { return cuda.list(); }, [](int index) { return cuda.open(index); }},
    {openCl.name, [] { return openCl.list(); }, [](int index) { return openCl.open(index); }},
};

}  // namespace

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> devices;
    for (const DeviceKind& kind : kinds) std::ranges::move(kind.list(), std::back_inserter(devices));
    return devices;
}

DevicePtr defaultDevice() { return dnnlKind.list()[0].available ? dnnlKind.open(0) : makeCpuDevice(); }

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
