#include <set>

#include "engine/runtime/check/device_check.h"
#include "engine/runtime/devices/cuda/compiler.h"
#include "engine/runtime/devices/cuda/disk_cache.h"
#include "engine/runtime/devices/gpu/backend.h"
#include "tests/support/suite.h"

namespace kerf::test {
namespace {

using namespace gpu;

/// Plans as the cuda device does, with no GPU, and collects the kernels instead of running them.
class KernelCollector final : public Backend {
public:
    explicit KernelCollector(std::set<std::string>& sources) : m_sources(sources) {}

    const Traits& traits() const override { return m_traits; }
    std::unique_ptr<Memory> allocate(int64_t /*bytes*/) override { return std::make_unique<Memory>(); }
    void write(const Memory& /*memory*/, const Tensor& /*tensor*/) override {}
    std::unique_ptr<Player> player(Script /*script*/) override { return nullptr; }
    CommandPtr product(const Product& /*product*/) override { return std::make_unique<Idle>(); }
    std::vector<CommandPtr> launches(std::span<const Kernel> kernels) override {
        for (const Kernel& kernel : kernels) m_sources.insert(cuda::sourceOf(kernel, "NAME"));
        return std::vector<CommandPtr>(kernels.size());
    }

private:
    struct Idle final : Command {
        void bind(std::span<const Address> /*buffers*/, Address /*workspace*/) override {}
        void enqueue() override {}
    };
    std::set<std::string>& m_sources;
    Traits m_traits{"cuda", cuda::groupSize, true, true, true};
};

std::unique_ptr<CompiledSegment> plan(const KernelCase& sample, Precision precision, std::set<std::string>& sources) {
    SampleProgram built;
    const Segment segment = built.segmentFor(sample.build(built));
    return deviceOn(std::make_unique<KernelCollector>(sources))
        ->compile(built.program(), segment, {.precision = precision}, {});
}

std::string stepsOf(std::string_view name, Precision precision) {
    std::set<std::string> sources;
    const auto compiled = plan(*std::ranges::find(kernelCases(), name, &KernelCase::name), precision, sources);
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
        std::set<std::string> sources;
        for (const KernelCase& sample : kernelCases()) {
            for (const Precision precision : {Precision::Fp32, Precision::Bf16}) plan(sample, precision, sources);
        }
        std::string all;
        int count = 0;
        for (const std::string& source : sources)
            all += fmt::format("#define NAME kernel{}\n{}#undef NAME\n", count++, source);
        std::string binary;
        COMPARE_TEXT(errorOf([&] { binary = compiler->compile(all, 90); }), "");
        QVERIFY(binary.find(fmt::format("kernel{}", count - 1)) != std::string::npos);
    }

    void librariesTakeInWhatFollows() {
        COMPARE_TEXT(stepsOf("residual block", Precision::Fp32),
                     "unfold, Conv+Relu, Conv+Relu, unfold, Conv+Add+Relu, Conv+Add+Relu, reorder");
    }

    void attentionCopiesNothingButToConvert() {
        COMPARE_TEXT(stepsOf("attention", Precision::Fp32), "MatMul, MatMul, Mul+MatMul, MatMul, Softmax, MatMul");
        COMPARE_TEXT(stepsOf("attention", Precision::Fp16),
                     "to float16, MatMul, MatMul, Mul+MatMul, MatMul, Softmax, MatMul, to float32");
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
        for (const KernelCase& sample : kernelCases()) COMPARE_TEXT(checkKernels(sample, *device).failure, "");
    }
};

KERF_SUITE(CudaTest);

}  // namespace kerf::test

#include "cuda_test.moc"
