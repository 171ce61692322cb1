#include "engine/backends/cuda/cuda_device.h"

#include <set>

#include "engine/backends/cuda/blas.h"
#include "engine/backends/cuda/compiler.h"
#include "engine/backends/cuda/dnn.h"
#include "engine/backends/cuda/graph_player.h"
#include "engine/base/parallel.h"

namespace kerf {
namespace {

using namespace gpu;
using namespace cuda;

constexpr const char* kernelName = "fused";

/// Throws an Error that names a GPU for which NVRTC cannot compile.
std::string targetOf(const Driver& driver, CUdevice device, const Compiler& compiler) {
    return withContext(driver.describe(device), [&] { return compiler.targetFor(driver.architecture(device)); });
}

class Launch final : public Command {
public:
    Launch(const Context& context, CUmodule module, const Kernel& kernel)
        : m_context(context), m_groups(kernel.groups), m_pointers(kernel.pointers) {
        context.driver().check(context.driver().cuModuleGetFunction(&m_function, module, kernelName), "load a kernel");
    }

    void bind(std::span<const Address> buffers, Address /*workspace*/) override {
        for (const Pointer& pointer : m_pointers) m_addresses.push_back(pointerTo(buffers[pointer.buffer]));
    }

    void enqueue() override {
        std::vector<void*> arguments;
        for (CUdeviceptr& address : m_addresses) arguments.push_back(&address);
        const Driver& driver = m_context.driver();
        driver.check(driver.cuLaunchKernel(m_function, unsigned(m_groups), 1, 1, groupSize, 1, 1, 0, m_context.stream(),
                                           arguments.data(), nullptr),
                     "launch a kernel");
    }

private:
    const Context& m_context;
    CUfunction m_function = nullptr;
    int64_t m_groups;
    std::vector<Pointer> m_pointers;
    std::vector<CUdeviceptr> m_addresses;
};

class CudaRuntime final : public Runtime {
public:
    CudaRuntime(std::string name, int index)
        : m_context(index),
          m_traits{.name = std::move(name),
                   .groupSize = groupSize,
                   .hasFloat64 = true,
                   .hasHalfProducts = true,
                   .fusesEpilogues = true} {}
    ~CudaRuntime() override { m_context.attachThread(); }

    const Traits& traits() const override { return m_traits; }
    void attachThread() noexcept override { m_context.attachThread(); }

    std::unique_ptr<Memory> allocate(int64_t bytes) override { return m_context.allocate(bytes); }
    void write(const Memory& memory, const Tensor& tensor) override {
        m_context.write(memory, tensor.raw(), tensor.bytes());
    }

    std::vector<CommandPtr> launches(std::span<const Kernel> kernels) override {
        std::vector<std::string> sources;
        std::set<std::string> unseen;
        for (const Kernel& kernel : kernels) {
            if (!m_modules.contains(sources.emplace_back(sourceOf(kernel, kernelName)))) unseen.insert(sources.back());
        }
        load({unseen.begin(), unseen.end()});
        std::vector<CommandPtr> result;
        for (size_t i = 0; i < kernels.size(); ++i) {
            result.push_back(std::make_unique<Launch>(m_context, m_modules.at(sources[i]).get(), kernels[i]));
        }
        return result;
    }

    std::unique_ptr<Player> player(Script script) override {
        return std::make_unique<GraphPlayer>(m_context, std::move(script));
    }

    CommandPtr product(const Product& product) override { return m_blas.product(product, m_context, m_tuner); }

    std::optional<AxisOrder> convolutionOrder(const Convolution& shapes) const override {
        if (shapes.op.window.rank() > 3 || shapes.x.storage == DType::Float64) return std::nullopt;
        const bool usesTensorCores = shapes.x.storage != DType::Float32 || shapes.precision == Precision::Tf32;
        if (usesTensorCores) return channelsLast(shapes.x.rank());
        // cuDNN's float32 kernels leave most of the GPU idle on a small result. cuBLAS splits the sums instead.
        constexpr int64_t fillsTheGpu = 1 << 21;
        if (!shapes.transposed && kerf::product(shapes.y.dims) < fillsTheGpu) return std::nullopt;
        return rowMajor(shapes.x.rank());
    }

    CommandPtr convolution(const Convolution& call) override {
        return m_dnn.convolution(call, convolutionOrder(call)->back() == 1, m_context, m_tuner);
    }
    CommandPtr pool(const Pool& op, const View& x, const View& y) override {
        return m_dnn.pool(op, x, y, m_context, m_tuner);
    }
    CommandPtr lrn(const Lrn& op, const View& x, const View& y) override {
        return m_dnn.lrn(op, x, y, m_context, m_tuner);
    }

private:
    void load(const std::vector<std::string>& sources) {
        constexpr int64_t costOfCompiling = 1 << 24;
        const std::string setting = fmt::format("{} {}", m_target, m_compiler.fingerprint());
        std::vector<std::string> binaries(sources.size());
        parallelFor(std::ssize(sources), costOfCompiling, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) {
                const std::optional<std::string> cached = m_cache.find(setting + sources[i]);
                binaries[i] = cached ? *cached : m_compiler.compile(sources[i], m_target);
                if (!cached) m_cache.add(setting + sources[i], binaries[i]);
            }
        });
        const Driver& driver = m_context.driver();
        for (size_t i = 0; i < sources.size(); ++i) {
            CUmodule module = nullptr;
            driver.check(driver.cuModuleLoadData(&module, binaries[i].data()), "load a kernel");
            m_modules.emplace(sources[i], Owned<CUmodule>(module, driver.cuModuleUnload));
        }
    }

    Context m_context;
    Traits m_traits;
    Compiler m_compiler;
    std::string m_target = targetOf(m_context.driver(), m_context.device(), m_compiler);
    Blas m_blas;
    Dnn m_dnn;
    DiskCache m_cache{DiskCache::usualFolder()};
    Tuner m_tuner{m_context, m_cache};
    std::unordered_map<std::string, Owned<CUmodule>> m_modules;  ///< By source.
};

}  // namespace

std::vector<std::string> describeCudaDevices() {
    const Driver driver;
    const Compiler compiler;
    const std::string libraries = fmt::format("{}, {}", Dnn().version(), Blas().version());
    int count = 0;
    driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
    require(count > 0, "the NVIDIA driver finds no GPU");
    std::vector<std::string> descriptions;
    CUdevice newest = driver.device(0);
    for (int i = 0; i < count; ++i) {
        const CUdevice device = driver.device(i);
        descriptions.push_back(fmt::format("{}; {}", driver.describe(device), libraries));
        if (driver.architecture(device) > driver.architecture(newest)) newest = device;
    }
    // An old GPU beside one that works keeps its number, and is refused when it is opened.
    targetOf(driver, newest, compiler);
    return descriptions;
}

DevicePtr openCudaDevice(std::string name, int index) {
    return deviceOn(std::make_unique<CudaRuntime>(std::move(name), index));
}

}  // namespace kerf
