#include "engine/base/registry.h"

#include "engine/backends/cpu/cpu_backend.h"
#include "engine/backends/cuda/cuda_device.h"
#include "engine/backends/dnnl/dnnl_device.h"
#include "engine/backends/opencl/opencl_device.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/onnx/dialect.h"

namespace kerf {

/// Runs before other files' Registrations, so that Kerf's own come first. The library's link options name it, since
/// nothing calls it.
extern "C" [[gnu::constructor(1000)]] void kerfRegisterBuiltIns() {
    Registry<Dialect>::add(onnx::dialect());
    Registry<Dialect>::add(caffe2::dialect());
    Registry<ProfileImporter>::add(onnx::profileImporter());
    Registry<ProfileImporter>::add(caffe2::profileImporter());

    for (const Backend* backend : {&cpuBackend(), &dnnlBackend(), &cudaBackend(), &openClBackend()})
        Registry<Backend>::add(*backend);
}

}  // namespace kerf
