#include <cmath>
#include <map>
#include <set>

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/dialects/onnx/records.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/executor.h"
#include "tests/support/suite.h"

using namespace kerf;

namespace {

enum class Outcome { Passed, Refused, NotComparable, Disputed, Wrong };

struct Verdict {
    Outcome outcome;
    std::string reason{};
};

/// Each element may be off by 0.1%, as ONNX asks, plus 1e-5 of the largest one. 16-bit floats get 1% plus 1e-3, since
/// the expected values were rounded at each step.
std::string mismatchOf(const Tensor& actual, const Tensor& expected) {
    if (actual.type() != expected.type()) return fmt::format("got {}, expected {}", actual.type(), expected.type());
    if (!isFloat(expected.dtype()))
        return actual == expected ? "" : "other values: " + test::differenceOf(actual, expected, 0);
    const bool isHalf = elementBits(expected.dtype()) == 16;
    const std::vector<double> got = actual.toDoubles();
    const std::vector<double> wanted = expected.toDoubles();
    double largest = 0;
    for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    for (size_t i = 0; i < got.size(); ++i) {
        const double allowed =
            isHalf ? 1e-2 * std::abs(wanted[i]) + 1e-3 * largest : 1e-3 * std::abs(wanted[i]) + 1e-5 * largest;
        const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
        if (!same && !(std::isfinite(wanted[i]) && std::abs(got[i] - wanted[i]) <= allowed)) {
            return fmt::format("element {} is {}, expected {}", i, got[i], wanted[i]);
        }
    }
    return {};
}

bool drawsRandomNumbers(const Graph& graph, const Tensors& inputs) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
        const bool dropsSome = node.type == "Dropout" && inputs.size() == 3 && inputs[1].item() > 0;
        return dropsSome || node.type == "Bernoulli" || node.type.starts_with("Random");
    });
}

Tensor loadTensor(const Path& folder, const Graph& graph, std::string_view kind, size_t index) {
    const Tensor stored = onnx::loadTensorFile(folder / "test_data_set_0" / fmt::format("{}_{}.pb", kind, index));
    // Older cases store bfloat16 as uint16.
    const std::optional<TensorType>& declared =
        graph.values[(kind == "input" ? graph.inputs : graph.outputs)[index]].declared;
    const bool isDisguised = stored.dtype() == DType::UInt16 && declared && declared->dtype == DType::BFloat16;
    return isDisguised ? Tensor(DType::BFloat16, stored.dims(), stored.storage()) : stored;
}

Tensors loadInputs(const Path& folder, const Graph& graph) {
    Tensors inputs;
    for (size_t i = 0; i < graph.inputs.size(); ++i) inputs.push_back(loadTensor(folder, graph, "input", i));
    return inputs;
}

Verdict judge(const Path& folder) {
    const Model model = loadModel(folder / "model.onnx");
    const Graph& graph = *model.graph;
    const auto isSequence = [&](ValueId value) {
        return graph.values[value].declared && graph.values[value].declared->dtype == DType::Handle;
    };
    if (std::ranges::any_of(graph.inputs, isSequence) || std::ranges::any_of(graph.outputs, isSequence)) {
        return {Outcome::NotComparable, "it takes or gives a sequence or an optional value"};
    }
    const Tensors inputs = loadInputs(folder, graph);
    const Tensors outputs = Executor(model.graph, {.options = {.threads = 1}}).run(inputs);
    const ShapesPtr shapes = inferShapes(model.graph);
    const bool isRandom = drawsRandomNumbers(graph, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor expected = loadTensor(folder, graph, "output", i);
        const std::string mismatch =
            mismatchOf(outputs[i], isRandom && outputs[i].type() == expected.type() ? outputs[i] : expected);
        if (!mismatch.empty()) return {Outcome::Wrong, fmt::format("output {}: {}", i, mismatch)};
        const TensorType* inferred = shapes->type(graph.outputs[i]);
        if (inferred &&
            (inferred->dtype != expected.dtype() || !std::ranges::equal(inferred->shape, expected.dims(), mayEqual))) {
            return {Outcome::Wrong,
                    fmt::format("output {} is inferred as {}, and is {}", i, *inferred, expected.type())};
        }
    }
    return isRandom ? Verdict{Outcome::NotComparable, "it draws random numbers"} : Verdict{Outcome::Passed};
}

/// ONNX Runtime 1.32 gives Kerf's answer in these cases, not the expected one. ONNX has since corrected the first
/// three.
const std::set<std::string> disputed{
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
};

Verdict verdictOf(const Path& folder) {
    try {
        Verdict verdict = judge(folder);
        if (verdict.outcome == Outcome::Wrong && disputed.contains(folder.filename()))
            verdict.outcome = Outcome::Disputed;
        return verdict;
    } catch (const Error& error) {
        return {Outcome::Refused, error.what()};
    }
}

/// Ops that take no 16-bit floats, or that read the bits of their input.
const std::set<std::string> float32Only{"BitCast", "DynamicQuantizeLinear"};

/// Runs a case of one op with its float32 inputs as `narrow`, and on the same numbers as float32. Empty if the first
/// result is the second rounded once.
std::string extraRoundingIn(const Path& folder, DType narrow) {
    Graph graph = *loadModel(folder / "model.onnx").graph;
    const bool hasNestedNet = std::ranges::any_of(graph.nodes[0].attributes, &Attribute::as<GraphPtr>);
    if (graph.nodes.size() > 1 || hasNestedNet || float32Only.contains(graph.nodes[0].type)) return {};
    Tensors wideInputs = loadInputs(folder, graph);
    Tensors narrowInputs = wideInputs;
    for (size_t i = 0; i < wideInputs.size(); ++i) {
        if (wideInputs[i].dtype() != DType::Float32) continue;
        narrowInputs[i] = wideInputs[i].cast(narrow);
        wideInputs[i] = narrowInputs[i].cast(DType::Float32);
        graph.values[graph.inputs[i]].declared.reset();
    }
    Executor executor(std::make_shared<Graph>(graph), {.options = {.threads = 1}});
    const Tensors wide = executor.run(wideInputs);
    const Tensors actual = executor.run(narrowInputs);
    for (size_t i = 0; i < actual.size(); ++i) {
        const std::string difference = test::differenceOf(actual[i], wide[i].cast(actual[i].dtype()), 0);
        if (!difference.empty()) return fmt::format("{} in {}: {}\n", folder.filename().string(), narrow, difference);
    }
    return {};
}

/// The names under the heading `[suite]` in refused_node_tests.txt.
std::set<std::string> expectedRefusals(const std::string& suite) {
    std::set<std::string> names;
    std::string heading;
    for (const std::string& line :
         splitList(readFile(test::sourceFolder() / "tests/engine/onnx/refused_node_tests.txt"), '\n')) {
        if (line.starts_with('[')) heading = line;
        if (line.starts_with("test_") && heading == "[" + suite + "]") names.insert(line);
    }
    return names;
}

}  // namespace

/// ONNX's own tests of single ops. KERF_ONNX_NODE_TESTS names another folder of them, as tools/onnx_node_tests.py
/// writes.
class OnnxNodeTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() {
        const bool isPackaged = !qEnvironmentVariableIsSet("KERF_ONNX_NODE_TESTS");
        const Path root =
            isPackaged ? "/usr/share/libonnx-testdata/data/node" : qgetenv("KERF_ONNX_NODE_TESTS").toStdString();
        if (isPackaged && !exists(root)) QSKIP("libonnx-testdata is not installed");
        m_suite = isPackaged ? "libonnx-testdata 1.12" : std::string(trimmed(readFile(root / "version.txt")));
        for (const auto& entry : std::filesystem::directory_iterator(root)) {
            if (entry.is_directory()) m_verdicts.emplace(entry.path(), verdictOf(entry.path()));
        }
    }

    void passesAllButTheKnownRefusals() {
        std::set<std::string> toRefuse = expectedRefusals(m_suite);
        QVERIFY2(!toRefuse.empty(), ("refused_node_tests.txt has no list for " + m_suite).c_str());
        std::array<int, 5> counts{};
        std::string newlyRefused;
        for (const auto& [folder, verdict] : m_verdicts) {
            ++counts[int(verdict.outcome)];
            const std::string name = folder.filename();
            if (verdict.outcome == Outcome::Refused && toRefuse.erase(name) == 0) newlyRefused += name + " ";
            constexpr std::array labels{"", "refused", "not comparable", "disputed", "WRONG"};
            if (verdict.outcome == Outcome::Passed) continue;
            fmt::print("{} {}: {}\n", labels[int(verdict.outcome)], name, verdict.reason);
        }
        fmt::print("{} cases: {} pass, {} are refused, {} cannot be compared, {} are disputed, {} are wrong\n",
                   m_verdicts.size(), counts[0], counts[1], counts[2], counts[3], counts[4]);
        QCOMPARE(counts[int(Outcome::Wrong)], 0);
        COMPARE_TEXT(newlyRefused, "");
        QVERIFY2(toRefuse.empty(), fmt::format("no longer refused: {}", fmt::join(toRefuse, " ")).c_str());
    }

    void rounds16BitResultsOnce() {
        std::string faults;
        for (const auto& [folder, verdict] : m_verdicts) {
            if (verdict.outcome != Outcome::Passed) continue;
            for (const DType narrow : {DType::Float16, DType::BFloat16}) {
                const std::string error = test::errorOf([&] { faults += extraRoundingIn(folder, narrow); });
                if (!error.empty()) faults += fmt::format("{} in {}: {}\n", folder.filename().string(), narrow, error);
            }
        }
        fmt::print("{}", faults);
        QVERIFY(faults.empty());
    }

private:
    std::string m_suite;
    std::map<Path, Verdict> m_verdicts;
};

KERF_SUITE(OnnxNodeTest);
#include "onnx_node_test.moc"
