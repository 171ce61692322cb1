#include <QLibrary>

#include <numeric>

#include "engine/runtime/executor.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

namespace kerf::test {
namespace {

/// Makes CLBlast take every product of floats for a large one, in this process. On real GPUs that starts at 64^3, but
/// on PoCL at 896^3. The prototypes are spelled out since a build need not have the headers.
bool useLargeMatrixKernels() {
    const auto getPlatforms =
        reinterpret_cast<int (*)(uint32_t, void**, uint32_t*)>(QLibrary::resolve("OpenCL", 1, "clGetPlatformIDs"));
    const auto getDevices = reinterpret_cast<int (*)(void*, uint64_t, uint32_t, void**, uint32_t*)>(
        QLibrary::resolve("OpenCL", 1, "clGetDeviceIDs"));
    const auto overrideParameters = reinterpret_cast<int (*)(void*, const char*, int, size_t, const char**, size_t*)>(
        QLibrary::resolve("clblast", 1, "CLBlastOverrideParameters"));
    constexpr uint64_t allDeviceTypes = 0xFFFFFFFF;
    constexpr int singlePrecision = 32;
    std::array<void*, 16> platforms{};
    getPlatforms(platforms.size(), platforms.data(), nullptr);
    int overridden = 0;
    for (void* const platform : platforms) {
        std::array<void*, 16> devices{};
        if (platform) getDevices(platform, allDeviceTypes, devices.size(), devices.data(), nullptr);
        for (void* const device : devices) {
            const char* name = "XGEMM_MIN_INDIRECT_SIZE";
            size_t value = 1;
            overridden += device && overrideParameters(device, "GemmRoutine", singlePrecision, 1, &name, &value) == 0;
        }
    }
    return overridden > 0;
}

}  // namespace

/// What only large tensors meet on opencl.
class OpenClLimitsTest : public QObject {
    Q_OBJECT

    DevicePtr m_device;

    /// Runs a Caffe2 net whose inputs x and y are 0, 1, 2, ..., with PoCL held to 1 GiB and to 256 MiB in one buffer.
    static Tensor runOnSmallDevice(std::string_view net, int64_t size) {
        const ScratchFolder folder;
        writeFile(folder / "net.pbtxt", netDefText(net));
        std::vector<float> values(size);
        std::iota(values.begin(), values.end(), 0.F);
        writeTensorFolder(folder / "in", {{"x", Tensor::of({1, size}, values)}, {"y", Tensor::of({size, 1}, values)}});
        qputenv("POCL_MEMORY_LIMIT", "1");
        const ToolResult result = runKerf({"run", folder / "net.pbtxt", "--device", "opencl", "--inputs", folder / "in",
                                           "--outputs", folder / "out"});
        qunsetenv("POCL_MEMORY_LIMIT");
        if (result.exitCode != 0) qWarning("%s", result.errors.c_str());
        return result.exitCode == 0 ? readNpy(folder / "out/z.npy") : Tensor::zeros(DType::Float32, {0});
    }

private Q_SLOTS:
    void initTestCase() {
        const std::vector<DeviceInfo> devices = listDevices();
        const auto isUsable = [](const DeviceInfo& info) { return info.available && info.name.starts_with("opencl"); };
        if (std::ranges::none_of(devices, isUsable)) QSKIP("there is no OpenCL device");
        m_device = openDevice("opencl");
        QVERIFY(useLargeMatrixKernels());
    }

    void multipliesLargeMatrices_data() {
        QTest::addColumn<QString>("net");
        // CLBlast reads operands in place where their sizes are multiples of its tiles, and else copies them.
        QTest::newRow("whole tiles") << "input a float32[128,128]; input b float32[128,128]; y = MatMul(a, b)";
        QTest::newRow("ragged tiles") << "input a float32[33,70]; input b float32[70,5]; y = MatMul(a, b)";
        QTest::newRow("transposes") << "input a float32[128,128]; input b float32[128,128]; p = Gemm<transA=1>(a, b);"
                                       "q = Gemm<transB=1>(p, b); y = Gemm<transA=1 transB=1 alpha=0.5>(q, a)";
        QTest::newRow("batches") << "input a float32[3,128,128]; input b float32[3,128,128]; y = MatMul(a, b)";
        QTest::newRow("broadcast batches")
            << "input a float32[2,1,128,128]; weight b float32[3,128,128]; y = MatMul(a, b)";
        QTest::newRow("slices of a weight")
            << "input a float32[2,128,128]; input w float32[5,128,128]; weight first int64[1] 1; weight end int64[1] 5;"
               "weight axis int64[1] 0; weight step int64[1] 2; b = Slice(w, first, end, axis, step); y = MatMul(a, b)";
        QTest::newRow("attention heads")
            << "input x float32[2,128,3,128]; q = Transpose<perm=[0 2 1 3]>(x); k = Transpose<perm=[0 2 3 1]>(x);"
               "s = MatMul(q, k); c = MatMul(s, q); y = Transpose<perm=[0 2 1 3]>(c)";
        QTest::newRow("convolutions")
            << "input x float32[2,128,8,8]; weight w float32[256,64,3,3]; weight v float32[128,256,1,1];"
               "c = Conv<group=2 pads=[1 1 1 1]>(x, w); y = Conv(c, v)";
        QTest::newRow("more rows than the scratch buffer holds")
            << "input a float32[700001,1]; input b float32[1,2]; y = MatMul(a, b)";
        QTest::newRow("more columns than it holds")
            << "input a float32[2,1]; input b float32[1,700001]; y = MatMul(a, b)";
    }
    void multipliesLargeMatrices() {
        QFETCH(QString, net);
        const Model model = parseNet(net.toStdString() + "; output y");
        const NamedTensors inputs = drawInputs(*inferShapes(model.graph));
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, m_device)});
        VERIFY_CLOSE(executor.run(executor.inputsFrom(Workspace(inputs)))[0], runNet(model, inputs)[0]);
    }

    void sumsADeepProductInBlocks() {
        const Model model =
            parseNet("input a float32[1,600001]; input b float32[600001,1]; y = MatMul(a, b); output y");
        const Tensor ones = Tensor::of(std::vector<float>(600001, 1));
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, m_device)});
        QCOMPARE(executor.run(Tensors{ones.reshaped({1, 600001}), ones.reshaped({600001, 1})})[0].item(), 600001);
    }

    void sumsFloat16ProductsInFloat32() {
        // A float16 sum of ones stops at 2048.
        const Model model = parseNet("input a float16[1,4096]; y = Gemm<transB=1>(a, a); output y");
        const Tensor ones = Tensor::of({1, 4096}, std::vector<float>(4096, 1)).cast(DType::Float16);
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, m_device)});
        QCOMPARE(executor.run(Tensors{ones})[0].item(), 4096);
    }

    void holdsMoreThanOneBufferCan() {
        // The two products take 144 MB each, and are needed together.
        const Tensor z = runOnSmallDevice(
            "in x y; a = MatMul(y, x); b = MatMul(x, y) <arg { name: \"trans_a\" i: 1 } arg { name: \"trans_b\" i: 1 "
            "}>;"
            "c = Add(a, b); z = ReduceMax(c); out z",
            6000);
        VERIFY_CLOSE(z, Tensor::of<float>({1, 1}, {2.F * 5999 * 5999}));
    }

    void leavesATensorLargerThanABufferToTheCpu() {
        const Tensor z = runOnSmallDevice("in x y; a = MatMul(y, x); z = ReduceMax(a); out z", 8200);
        VERIFY_CLOSE(z, Tensor::of<float>({1, 1}, {8199.F * 8199}));
    }
};

KERF_SUITE(OpenClLimitsTest);

}  // namespace kerf::test

#include "opencl_limits_test.moc"
