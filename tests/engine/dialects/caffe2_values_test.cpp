#include <nlohmann/json.hpp>

#include <numeric>
#include <set>

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// The rows that run, but have no recorded values. Each has a test below, but Onnxifi, which caffe2_files_test runs.
const std::map<std::string_view, std::vector<std::string_view>> unrecordedRows{
    {"Kerf draws other random numbers than Caffe2",
     {"Float16UniformFill", "GaussianFill", "MSRAFill", "UniformFill", "UniformIntFill", "XavierFill"}},
    {"it needs a device or backend that the recording build of Caffe2 lacks",
     {"CopyCPUToGPU", "CopyGPUToCPU", "CopyCPUToIDEEP", "CopyIDEEPToCPU", "Onnxifi"}},
    {"that build has no such op",
     {"AsyncIf", "FillExamplesWithIndicator", "GivenTensorFp16Fill", "Int8ConvPackWeight", "Norm"}},
    {"Kerf opens no database", {"CreateDB", "TensorProtosDBInput"}},
};

/// Not through doubles, as parseTensor() goes, so that large integers stay exact.
Tensor recordedTensor(const std::string& text) {
    Tensor rounded = parseTensor(text);
    if (rounded.dtype() != DType::Int64) return rounded;
    Ints values;
    for (const std::string& word : splitList(text.substr(text.find(']') + 1), ' ')) values.push_back(std::stoll(word));
    return Tensor::of(rounded.dims(), values);
}

/// Integers must be equal. Each float is held to its own size, or to 1 or the largest if that is less.
std::string mismatchOf(const Tensor& actual, const Tensor& expected) {
    if (actual.dtype() != expected.dtype() || actual.dims() != expected.dims())
        return fmt::format("it is {}, not {}", actual.type(), expected.type());
    if (!isFloat(expected.dtype()))
        return actual.toInts() == expected.toInts()
                   ? ""
                   : fmt::format("it is {}, not {}", actual.toInts(), expected.toInts());
    const double tolerance = expected.dtype() == DType::Float64   ? 1e-11
                             : expected.dtype() == DType::Float32 ? 1e-5
                                                                  : 1e-3;
    const std::vector<double> got = actual.toDoubles(), wanted = expected.toDoubles();
    double minScale = 0;
    for (const double value : wanted) minScale = std::fmax(minScale, std::fmin(std::abs(value), 1));
    for (size_t i = 0; i < got.size(); ++i) {
        if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
        if (std::isfinite(wanted[i]) &&
            std::abs(got[i] - wanted[i]) <= tolerance * std::max(std::abs(wanted[i]), minScale))
            continue;
        return fmt::format("element {} is {}, not {}", i, got[i], wanted[i]);
    }
    return {};
}

bool allows(const TensorType& inferred, const Tensor& tensor) {
    const auto fits = [](const Dim& dim, int64_t size) {
        return dim.isConstant() ? dim.value() == size : dim.bound().value_or(size) >= size;
    };
    return inferred.dtype == tensor.dtype() && std::ranges::equal(inferred.shape, tensor.dims(), fits);
}

bool runs(const OpDefinition& row) { return !row.summary.ends_with("(shapes only)"); }

Tensor resultOf(const std::string& net) { return runNet(parseNet(net + "; output y", Format::Caffe2))[0]; }

}  // namespace

/// Replays what real Caffe2 gave, as `tools/check_caffe2_ops.py --record` saved it.
class Caffe2Values : public QObject {
    Q_OBJECT

    std::vector<nlohmann::json> m_cases;
    std::vector<DevicePtr> m_devices;
    ScratchFolder m_folder;

    Model netOf(const nlohmann::json& recorded) const {
        writeFile(m_folder / "net.pbtxt", recorded["net"].get<std::string>());
        return loadModel(m_folder / "net.pbtxt");
    }

private Q_SLOTS:
    void initTestCase() {
        for (const std::string& line : splitList(readFile(sourceFolder() / "tests/data/caffe2_op_values.jsonl"), '\n'))
            m_cases.push_back(nlohmann::json::parse(line));
        for (const char* name : {"cpu", "dnnl"}) errorOf([&] { m_devices.push_back(openDevice(name)); });
        QVERIFY(!m_devices.empty());
    }

    void givesWhatCaffe2Gave_data() {
        QTest::addColumn<int>("index");
        for (int index = 0; index < std::ssize(m_cases); ++index)
            QTest::addRow("%d %s", index, m_cases[index]["name"].get<std::string>().c_str()) << index;
    }
    void givesWhatCaffe2Gave() {
        QFETCH(int, index);
        const nlohmann::json& recorded = m_cases[index];
        const std::string error = errorOf([&] {
            const Model model = netOf(recorded);
            const Graph& graph = *model.graph;
            NamedTensors inputs;
            for (const auto& [name, text] : recorded["inputs"].items()) inputs[name] = recordedTensor(text);
            const ShapesPtr shapes = inferShapes(model.graph, hintsFrom(inputs));
            QCOMPARE(graph.outputs.size(), recorded["outputs"].size());
            const auto expected = [&](size_t i) {
                return recordedTensor(recorded["outputs"].at(graph.values[graph.outputs[i]].source));
            };
            for (size_t i = 0; i < graph.outputs.size(); ++i) {
                const TensorType* type = shapes->type(graph.outputs[i]);
                if (type && !allows(*type, expected(i))) QFAIL(fmt::format("it was inferred as {}", *type).c_str());
            }
            if (!runs(*caffe2::dialect().findOp("", graph.nodes.back().type))) {
                QVERIFY(shapes->problems.empty());
                return;
            }
            for (const DevicePtr& device : m_devices) {
                Executor executor(model.graph, {.schedule = scheduleOn(graph, device)});
                const Tensors results = executor.run(executor.inputsFrom(Workspace(inputs)));
                for (size_t i = 0; i < results.size(); ++i) {
                    const std::string mismatch = mismatchOf(results[i], expected(i));
                    QVERIFY2(mismatch.empty(), fmt::format("output {} on {}: {}", i, device->name(), mismatch).c_str());
                }
            }
        });
        COMPARE_TEXT(error, "");
    }

    void everyRowThatRunsHasACase() {
        std::set<std::string_view> without;
        for (const auto& entry : caffe2::dialect().ops()) {
            const OpDefinition* row = &entry.second;
            const auto usesRow = [quoted = fmt::format("type: '{}'", row->type)](const nlohmann::json& recorded) {
                return recorded["net"].get_ref<const std::string&>().find(quoted) != std::string::npos;
            };
            if (runs(*row) && std::ranges::none_of(m_cases, usesRow)) without.insert(row->type);
        }
        std::set<std::string_view> excused;
        for (const auto& [reason, types] : unrecordedRows) excused.insert(types.begin(), types.end());
        COMPARE_TEXT(fmt::format("{}", fmt::join(without, " ")), fmt::format("{}", fmt::join(excused, " ")));
    }

    void drawsFromCaffe2sDistributions_data() {
        QTest::addColumn<QString>("op");
        QTest::addColumn<double>("mean");
        QTest::addColumn<double>("deviation");
        QTest::addColumn<double>("reach");  // The furthest from the mean that a draw may lie.
        const double uniform = 1 / std::sqrt(3.0);
        QTest::newRow("uniform") << "UniformFill<shape=[40 500] min=-1.0 max=5.0>()" << 2.0 << 3 * uniform << 3.0;
        QTest::newRow("float16") << "Float16UniformFill<shape=[40 500] min=1.0 max=2.0>()" << 1.5 << uniform / 2 << 0.5;
        QTest::newRow("integers") << "UniformIntFill<shape=[40 500] min=-1 max=2>()" << 0.5 << std::sqrt(1.25) << 1.5;
        QTest::newRow("large integers") << "UniformIntFill<shape=[40 500] min=2000000001 max=2000000002>()"
                                        << 2000000001.5 << 0.5 << 0.5;
        QTest::newRow("normal") << "GaussianFill<shape=[40 500] mean=3.0 std=2.0>()" << 3.0 << 2.0 << 12.0;
        QTest::newRow("Xavier") << "XavierFill<shape=[50 4 100]>()" << 0.0 << 0.05 << 0.05 / uniform;
        QTest::newRow("MSRA") << "MSRAFill<shape=[50 100 4]>()" << 0.0 << 0.1 << 0.6;
    }
    void drawsFromCaffe2sDistributions() {
        QFETCH(QString, op);
        QFETCH(double, mean);
        QFETCH(double, deviation);
        QFETCH(double, reach);
        std::vector<double> draws = resultOf("y = " + op.toStdString()).toDoubles();
        QCOMPARE(draws.size(), 20000);
        for (double& draw : draws) draw -= mean;
        QVERIFY(std::ranges::min(draws) >= -reach && std::ranges::max(draws) <= reach);
        QVERIFY(std::abs(std::accumulate(draws.begin(), draws.end(), 0.0) / 20000) < 0.03 * deviation);
        const double variance = std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / 20000;
        QVERIFY(std::abs(std::sqrt(variance) / deviation - 1) < 0.03);
    }

    void dropsItsShareInTraining() {
        const std::vector<double> y =
            resultOf("x = ConstantFill<shape=[20000] value=3.0>(); y, mask = Dropout<is_test=0 ratio=0.25>(x)")
                .toDoubles();
        const auto dropped = std::ranges::count(y, 0);
        QVERIFY(dropped > 4700 && dropped < 5300);
        QCOMPARE(std::ranges::count(y, 4), 20000 - dropped);
    }

    /// Worked out from each op's definition.
    void computesWhatCouldNotBeRecorded_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("expected");
        for (const char* type :
             {"CopyCPUToGPU", "CopyGPUToCPU", "CopyCPUToIDEEP", "CopyIDEEPToCPU", "Int8ConvPackWeight"})
            QTest::newRow(type) << QString("weight x uint8[2] 3 4; y = %1(x)").arg(type) << "uint8[2] 3 4";
        QTest::newRow("FillExamplesWithIndicator")
            << "weight x float32[2] 5 6; weight i int32[4] 0 1 0 1; y = FillExamplesWithIndicator(x, i)"
            << "float32[4] 0 5 0 6";
        QTest::newRow("GivenTensorFp16Fill") << "y = GivenTensorFp16Fill<shape=[2] values=[0.5 2049.0]>()"
                                             << "float16[2] 0.5 2048";
        QTest::newRow("Norm")
            << "weight x float32[1,2,1,2] 3 0 4 2; weight s float32[2] 10 1; y = Norm<across_spatial=0>(x, s)"
            << "float32[1,2,1,2] 6 0 0.8 1";
        // Caffe2 has these float16 kernels only for GPUs. They compute in float32.
        QTest::newRow("float16 Scale") << "weight x float16[1] 0.5; y = Scale<scale=100000.0>(x)" << "float16[1] 50000";
        QTest::newRow("float16 WeightedSum")
            << "weight x float16[1] 60000; weight a float32[1] 3; weight b float32[1] -2.5; y = WeightedSum(x, a, x, b)"
            << "float16[1] 30000";
        QTest::newRow("float16 SumSqrElements")
            << "weight x float16[2] 300 0; y = SumSqrElements<average=1>(x)" << "float16[] 45000";
        QTest::newRow("float16 SpatialBN in training")
            << "weight x float16[2,1] -300 300; weight s float32[1] 1; weight b float32[1] 0;"
               "z, m, v, mean, y = SpatialBN<is_test=0>(x, s, b, b, s)"
            << "float32[1] 0.00333333333";
        QTest::newRow("float16 FC with float32 weights")
            << "weight x float16[1,1] 0.25; weight w float32[1,1] 100000; weight b float32[1] 8; y = FC(x, w, b)"
            << "float16[1,1] 25008";
    }
    void computesWhatCouldNotBeRecorded() {
        QFETCH(QString, net);
        QFETCH(QString, expected);
        COMPARE_TEXT(mismatchOf(resultOf(net.toStdString()), parseTensor(expected.toStdString())), "");
    }

    void asyncIfTakesOneBranch() {
        const Model model = openCaffe2("in c x; y = AsyncIf(c, x) <" + netArgument("then_net", "y = Sqr(x)") +
                                       netArgument("else_net", "y = Negative(x)") + ">; out y");
        const Tensor x = parseTensor("float32[1] 3");
        QCOMPARE(runNet(model, {{"c", parseTensor("bool[] 1")}, {"x", x}})[0].item(), 9);
        QCOMPARE(runNet(model, {{"c", parseTensor("bool[] 0")}, {"x", x}})[0].item(), -3);
    }

    void aDatabaseIsRefusedByName() {
        VERIFY_ERROR(resultOf("reader = CreateDB(); y = TensorProtosDBInput(reader)"), "its shapes are in a database");
    }
};

KERF_SUITE(Caffe2Values);
#include "caffe2_values_test.moc"
