#include <set>

#include "engine/backends/cuda/compiler.h"
#include "engine/backends/cuda/disk_cache.h"
#include "engine/backends/gpu/runtime.h"
#include "engine/runtime/check/device_check.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

namespace kerf::test {
namespace {

using namespace gpu;

struct Collected {
    std::set<std::string> sources;
    int uploads = 0;
};

/// Plans as the cuda device does, with no GPU, and collects the kernels instead of running them.
class KernelCollector final : public Runtime {
public:
    explicit KernelCollector(Collected& collected) : m_collected(collected) {}

    const Traits& traits() const override { return m_traits; }
    std::unique_ptr<Memory> allocate(int64_t /*bytes*/) override { return std::make_unique<Memory>(); }
    void write(const Memory& /*memory*/, const Tensor& /*tensor*/) override { ++m_collected.uploads; }
    std::unique_ptr<Player> player(Script /*script*/) override { return std::make_unique<Silent>(); }
    CommandPtr product(const Product& /*product*/) override { return std::make_unique<Idle>(); }
    std::vector<CommandPtr> launches(std::span<const Kernel> kernels) override {
        for (const Kernel& kernel : kernels) m_collected.sources.insert(cuda::sourceOf(kernel, "NAME"));
        return std::vector<CommandPtr>(kernels.size());
    }

private:
    struct Idle final : Command {
        void bind(std::span<const Address> /*buffers*/, Address /*workspace*/) override {}
        void enqueue() override {}
    };
    struct Silent final : Player {
        void run(Inputs /*inputs*/, Outputs /*outputs*/, std::span<Milliseconds> /*times*/) override {}
    };
    Collected& m_collected;
    Traits m_traits{"cuda", cuda::groupSize, true, true, true};
};

std::unique_ptr<CompiledSegment> plan(const KernelCase& sample, Precision precision, Collected& collected) {
    SampleProgram built;
    const Segment segment = built.segmentFor(sample.build(built));
    return deviceOn(std::make_unique<KernelCollector>(collected))
        ->compile(built.program(), segment, {.precision = precision}, {});
}

std::string stepsOf(std::string_view name, Precision precision) {
    Collected collected;
    const auto compiled = plan(*std::ranges::find(kernelCases(), name, &KernelCase::name), precision, collected);
    std::string text;
    for (const Step& step : compiled->steps()) {
        const bool isFree = step.label == "Reshape" || step.label == "Transpose";
        if (step.kind != Step::Kind::Copy && !isFree) text += (text.empty() ? "" : ", ") + step.label;
    }
    return text;
}

}  // namespace

class CudaTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void nvrtcCompilesEveryKernel() {
        std::optional<cuda::Compiler> compiler;
        const std::string missing = errorOf([&] { compiler.emplace(); });
        if (!compiler) QSKIP(missing.c_str());
        Collected collected;
        for (const KernelCase& sample : kernelCases()) {
            for (const Precision precision : {Precision::Fp32, Precision::Bf16}) plan(sample, precision, collected);
        }
        std::string all;
        int count = 0;
        for (const std::string& source : collected.sources)
            all += fmt::format("#define NAME kernel{}\n{}#undef NAME\n", count++, source);
        std::string binary;
        COMPARE_TEXT(errorOf([&] { binary = compiler->compile(all, compiler->targetFor(90)); }), "");
        QVERIFY(binary.find(fmt::format("kernel{}", count - 1)) != std::string::npos);
    }

    void unlistedGpuGetsPtxOrIsRefused() {
        std::optional<cuda::Compiler> compiler;
        const std::string missing = errorOf([&] { compiler.emplace(); });
        if (!compiler) QSKIP(missing.c_str());
        COMPARE_TEXT(compiler->targetFor(90), "sm_90");
        COMPARE_TEXT(compiler->targetFor(91), "compute_90");
        const std::string ptx = compiler->compile("extern \"C\" __global__ void idle() {}", compiler->targetFor(990));
        QVERIFY(ptx.find(".entry idle") != std::string::npos);
        VERIFY_ERROR(compiler->targetFor(20), "its compute capability is 2.0");
    }

    void whatFollowsAProductIsOneKernel() {
        COMPARE_TEXT(stepsOf("residual block", Precision::Fp32),
                     "unfold, Conv, Conv+Relu, Conv, Conv+Relu, unfold, Conv, Conv+Add+Relu, Conv, Conv+Add+Relu");
    }

    void attentionCopiesNothingButToConvert() {
        COMPARE_TEXT(stepsOf("attention", Precision::Fp32), "MatMul, MatMul, Mul+MatMul, MatMul, Softmax, MatMul");
        COMPARE_TEXT(stepsOf("attention", Precision::Fp16),
                     "to float16, MatMul, MatMul, Mul+MatMul, MatMul, Softmax, MatMul, to float32");
    }

    void plansForOtherShapesShareWeights() {
        Collected collected;
        const Model model = parseNet("input x float32[batch,8]; weight w float32[8,8]; y = MatMul(x, w); output y");
        const DevicePtr device = deviceOn(std::make_unique<KernelCollector>(collected));
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, device)});
        for (const int64_t batch : {1, 2, 3}) executor.run(Tensors{Tensor::zeros(DType::Float32, {batch, 8})});
        QCOMPARE(collected.uploads, 1);
    }

    void cacheIgnoresDamageAndUnusableFolders() {
        const ScratchFolder folder;
        const cuda::DiskCache cache(folder / "cache");
        QVERIFY(!cache.find("key"));
        cache.add("key", "value");
        COMPARE_TEXT(cache.find("key").value_or(""), "value");

        const Path file = *std::filesystem::directory_iterator(folder / "cache");
        for (const size_t length : {readFile(file).size() - 1, size_t{2}}) {
            writeFile(file, readFile(file).substr(0, length));
            QVERIFY(!cache.find("key"));
        }
        const cuda::DiskCache unusable(file / "below a file");
        unusable.add("key", "value");
        QVERIFY(!unusable.find("key"));
    }

    void matchesReferenceKernelsOrSaysWhyNot() {
        const std::vector<DeviceInfo> devices = listDevices();
        const DeviceInfo& info = *std::ranges::find(devices, "cuda", &DeviceInfo::name);
        if (!info.available) {
            QVERIFY(!info.reason.empty());
            VERIFY_ERROR(openDevice("cuda"), info.reason);
            return;
        }
        const DevicePtr device = openDevice("cuda");
        for (const KernelCase& sample : kernelCases()) {
            const CheckResult result = checkKernels(sample, *device);
            COMPARE_TEXT(result.refusal.value_or(""), "");
            COMPARE_TEXT(result.failure, "");
        }
    }
};

KERF_SUITE(CudaTest);

}  // namespace kerf::test

#include "cuda_test.moc"
