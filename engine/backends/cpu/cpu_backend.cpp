#include "engine/backends/cpu/cpu_backend.h"

#include "engine/runtime/host/cpu_device.h"

namespace kerf {
namespace {

class CpuBackend final : public Backend {
public:
    std::string name() const override { return hostDevice; }
    std::optional<DeviceTraits> traits(std::string_view suffix) const override {
        return suffix.empty() ? std::optional(makeCpuDevice()->traits()) : std::nullopt;
    }
    std::vector<DeviceInfo> devices() const override {
        return {{name(), true, "", describeProcessor() + "; reference kernels"}};
    }
    DevicePtr open(std::string_view /*suffix*/) const override { return makeCpuDevice(); }
};

}  // namespace

const Backend& cpuBackend() {
    static const CpuBackend backend;
    return backend;
}

}  // namespace kerf
