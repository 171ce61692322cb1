#include "engine/backends/dnnl/dnnl_device.h"
#include "engine/runtime/host/cpu_device.h"

namespace kerf {
namespace {

class DnnlBackend final : public Backend {
public:
    std::string name() const override { return "dnnl"; }
    std::optional<DeviceTraits> traits(std::string_view suffix) const override {
        if (!suffix.empty()) return std::nullopt;
        return DeviceTraits{
            .isOnHost = true,
            .precisions = {Precision::Fp32, Precision::Bf16},
            .hardware = {.peakFlops = 250e9, .bandwidth = 40e9, .linkSpeed = 10e9, .launchSeconds = 1e-6},
            .defaultPriority = 1,
            .deviceTypes = {"IDEEP", "MKLDNN"}};
    }
#ifdef KERF_WITH_DNNL
    std::vector<DeviceInfo> devices() const override {
        return {{ name(), true, "", describeProcessor() + "; " + describeDnnl() }};
    }
    DevicePtr open(std::string_view /*suffix*/) const override { return makeDnnlDevice(); }
#else
    std::vector<DeviceInfo> devices() const override { fail("this build has no oneDNN"); }
    DevicePtr open(std::string_view /*suffix*/) const override { fail("this build has no oneDNN"); }
#endif
};

}  // namespace

const Backend& dnnlBackend() {
    static const DnnlBackend backend;
    return backend;
}

}  // namespace kerf
