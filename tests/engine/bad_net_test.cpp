#include <random>

#include "engine/api/model_io.h"
#include "engine/ir/shapes/shape_inference.h"
#include "proto/caffe2.pb.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// All that a user is told on opening a net and inferring its shapes.
std::string complaintsAbout(const std::function<Model()>& open) {
    std::string text;
    const std::string error = errorOf([&] {
        const Model model = open();
        for (const std::string& warning : model.warnings) text += warning + '\n';
        const ShapesPtr shapes = inferShapes(model.graph);
        for (const Problem& problem : shapes->problems) text += problem.message + '\n';
    });
    return text + error;
}

std::string function(const std::string& name, const std::string& nodes) {
    return fmt::format("functions {{ name: '{}' input: 'x' output: 'y' {} }} ", name, nodes);
}

/// F0 calls F1 twice, F1 calls F2 twice, and so on down to `last`.
std::string doublingFunctions(int levels, const std::string& last) {
    std::string text = function(fmt::format("F{}", levels), last);
    for (int level = 0; level < levels; ++level) {
        const std::string next = fmt::format("F{}", level + 1);
        text += function(fmt::format("F{}", level), onnxNode(next, "x", "t") + onnxNode(next, "t", "y"));
    }
    return text;
}

std::string endlessLoopOnSequence(const std::string& step) {
    const std::string body = onnxValue("input", "i") + onnxValue("input", "c") + onnxValue("input", "s") +
                             onnxValue("output", "c") + onnxValue("output", "s2") + step;
    return onnxNode("SequenceEmpty", "", "e") + onnxNode("Loop", "-,-,e", "y", onnxNested("body", body));
}

/// One op with any number of inputs and outputs, of odd types.
GraphPtr oddOp(const OpDefinition& row, int opset, std::mt19937& random) {
    constexpr std::array dtypes{DType::Float32, DType::Float32, DType::Int64, DType::Int32, DType::UInt8, DType::Bool};
    const auto graph = std::make_shared<Graph>();
    Node node{.type = std::string(row.type), .opset = opset, .row = &row};
    for (auto inputs = random() % 6; inputs > 0; --inputs) {
        Ints dims(random() % 5);
        for (int64_t& dim : dims) dim = int64_t(random() % 4);
        const auto weight = std::make_shared<Weight>(Tensor::zeros(dtypes[random() % dtypes.size()], dims));
        node.inputs.push_back(graph->addValue({.name = "w", .weight = weight}));
    }
    for (auto outputs = random() % 4; outputs > 0; --outputs) node.outputs.push_back(graph->addValue({.name = "y"}));
    graph->addNode(node);
    return graph;
}

}  // namespace

class BadNetTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void namesBadOps_data() {
        QTest::addColumn<Format>("format");
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("message");
        Format format = Format::Onnx;
        const auto row = [&](const char* name, const std::string& net, const std::string& message) {
            QTest::newRow(name) << format << net << message;
        };
        row("a huge sequence", "input x float32[1099511627776]; y = SplitToSequence(x)", "parts, and the limit is");
        row("a sequence in a sequence", "s = SequenceEmpty(); y = SequenceConstruct(s)", "only tensors");
        row("an optional optional", "o = Optional(); y = Optional(o)", "optional already");
        row("an axis that is no number", "input x float32[2]; weight a float32[] nan; y = CumSum(x, a)",
            "out of range");
        row("a huge diagonal", "input x float32[0,4294967296,4294967296]; y = Einsum<equation=aii->ai>(x)", "64 bits");
        row("huge tuples of indices",
            "input x float32[2,2]; input i int64[0,9223372036854775807]; y = GatherND<batch_dims=1>(x, i)",
            "do not fit");
        row("a huge number of heads",
            "input q float32[1,1,4]; y = com.microsoft.GroupQueryAttention<num_heads=1 "
            "kv_num_heads=9223372036854775807>(q)",
            "64 bits");
        row("groups that do not divide",
            "input x float32[1,6,2]; weight s float32[4]; y = GroupNormalization<num_groups=4>(x, s, s)",
            "6 channels do not make 4 groups");
        row("a leaf out of range",
            "input x float32[1,1]; y = ai.onnx.ml.TreeEnsemble<n_targets=1 nodes_splits=[0.5] nodes_featureids=[0] "
            "nodes_truenodeids=[9223372036854775807] nodes_trueleafs=[1]>(x)",
            "leaf 9223372036854775807, which it lacks");
        row("support vectors past counting",
            "input x float32[1,1]; y = ai.onnx.ml.SVMClassifier<classlabels_ints=[0 1] "
            "vectors_per_class=[9223372036854775807 1]>(x)",
            "64 bits");
        row("examples that are no matrix",
            "input x float32[1,0,1]; y = ai.onnx.ml.LinearRegressor<coefficients=[0.5]>(x)", "must have 2 dims");

        format = Format::Caffe2;
        row("a huge axis to broadcast from",
            "input a float32[2,3]; input b float32[3]; y = Add<broadcast=1 axis=9223372036854775807>(a, b)",
            "does not fit into");
        row("levels past counting",
            "input b float32[2,4]; y = DistributeFpnProposals<roi_min_level=-9 roi_max_level=9223372036854775807>(b)",
            "64 bits");
        row("a crop past counting", "input x float32[4,1,1,1]; y = BatchToSpace<pad=-9223372036854775808>(x)",
            "64 bits");
        row("more labels than outputs",
            "input x int32[2]; y = SparseLabelSplit<num_labels=9223372036854775807>(x, x, x)", "do not suit");
        row("a zero point that would wrap",
            "input x float32[2]; y = Int8Quantize<Y_scale=0.5 Y_zero_point=4294967296>(x)", "zero point");
        row("a fill of no type", "y = GivenTensorFill<shape=[1] values=[0.5] dtype=99>()", "cannot fill");
    }
    void namesBadOps() {
        QFETCH(Format, format);
        QFETCH(std::string, net);
        QFETCH(std::string, message);
        VERIFY_CONTAINS(complaintsAbout([&] { return parseNet(net, format); }), message);
    }

    void namesBadOnnxFiles_data() {
        QTest::addColumn<std::string>("nodes");
        QTest::addColumn<std::string>("fields");
        QTest::addColumn<std::string>("message");
        const auto row = [](const char* name, const std::string& nodes, const std::string& fields,
                            const std::string& message) { QTest::newRow(name) << nodes << fields << message; };
        const std::string call = onnxNode("F0", "x", "y");
        const std::string relu = onnxNode("Relu", "x", "y");
        row("functions that call each other", call, function("F0", onnxNode("F1", "x", "y")) + function("F1", call),
            "\"F0\" calls itself");
        row("a billion ops from functions", call, doublingFunctions(30, relu), "expand to more than");
        row("functions nested too deep", call, doublingFunctions(40, relu), "nested more than");
        row("a long attribute copied often", call,
            doublingFunctions(
                12, onnxNode("Relu", "x", "y", "attribute { name: 'a' s: '" + std::string(80'000, 'a') + "' }")),
            "MiB of attributes");
        row("an attribute that poses as the body", onnxNode("F0", "x", "y", "attribute { name: 'function body' i: 1 }"),
            function("F0", relu), "is reserved");
        row("a huge sparse list",
            onnxNode("Transpose", "x", "y",
                     "attribute { name: 'perm' type: 11 sparse_tensor { dims: 8000000000 "
                     "values { dims: 0 data_type: 7 } indices { dims: 0 data_type: 7 } } }"),
            "", "\"perm\" cannot be a sparse tensor");
        row("dims that overflow", relu + "initializer { name: 'w' dims: [4294967296, 4294967296, 0] data_type: 1 }", "",
            "weight \"w\": its shape [4294967296,4294967296,0] is too large");
        row("an endless loop that does nothing", endlessLoopOnSequence(onnxNode("Identity", "s", "s2")), "",
            "iterations on sequences, and the limit is");
        row("an endless loop that appends", endlessLoopOnSequence(onnxNode("SequenceInsert", "s,x", "s2")), "",
            "too many iterations");
        row("a huge batch in an old Scan",
            onnxValue("input", "z", "float32[1099511627776,0]") + onnxNode("Scan", "-,z", "y"),
            "opset_import { version: 8 }", "examples, and the limit is");
    }
    void namesBadOnnxFiles() {
        QFETCH(std::string, nodes);
        QFETCH(std::string, fields);
        QFETCH(std::string, message);
        const ScratchFolder folder;
        const std::string ends = onnxValue("input", "x", "float32[]") + onnxValue("output", "y");
        const Path path = writeOnnx(folder / "model.onnx", ends + nodes, fields);
        VERIFY_CONTAINS(complaintsAbout([&] { return loadModel(path); }), message);
    }

    void namesBadCaffe2Files_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("init");
        QTest::addColumn<std::string>("valueInfo");
        QTest::addColumn<std::string>("message");
        const auto row = [](const char* name, const std::string& net, const std::string& init, const std::string& info,
                            const std::string& message) { QTest::newRow(name) << net << init << info << message; };
        const std::string x = R"({"x": [1, [2, 1, 1]]})";
        const std::string reshapes = "y, old = Reshape(x, w)";
        const std::string step = netArgument("step_net", "b = Relu(a)");
        row("a negative fill", reshapes,
            "w = GivenTensorFill() <arg { name: 'shape' ints: -2 } arg { name: 'values' floats: 1 }>", x,
            "GivenTensorFill \"w\": its shape [-2] has a negative dim");
        row("a fill shorter than its shape", reshapes,
            "w = GivenTensorIntFill() <arg { name: 'shape' ints: 2 } arg { name: 'values' ints: 1 }>", x,
            "\"w\" has the shape [2], but its GivenTensorIntFill holds 1");
        row("a small weight from a huge fill", reshapes,
            "big = ConstantFill() <arg { name: 'shape' ints: 8000000000 }>; w = ReduceSum(big)", x,
            "\"w\" as the init net does: it is made from a tensor of");
        row("a recurrent op with no outputs", " = RecurrentNetwork(x) <" + step + ">", "", x, "it has no outputs");
        row("a link past counting",
            "y = RecurrentNetwork(x) <" + step +
                "arg { name: 'link_internal' strings: 'a' } arg { name: 'link_external' strings: 'x' } "
                "arg { name: 'link_offset' ints: 9223372036854775807 }>",
            "", x, "no valid window");
        row("a huge initial state",
            "y = RecurrentNetwork(x) <" + step +
                "arg { name: 'recurrent_states' strings: 's' } arg { name: 'initial_recurrent_state_ids' ints: 0 }>",
            "", R"({"x": [1, [1099511627776, 1, 1]]})", "initial steps, and the limit is");
        row("a binding far out of range",
            "s = CreateScope(); y, s = Do(x, s) <" + netArgument("net", "b = Relu(a)") +
                "arg { name: 'inner_blobs' strings: 'a' } arg { name: 'outer_blobs_idx' ints: -9223372036854775808 }>",
            "", x, "it binds \"a\" to blob");
        row("too many dims", "y = Relu(x)", "", fmt::format(R"({{"x": [1, [{}]]}})", fmt::join(Ints(33, 1), ",")),
            "\"x\": it has 33 dims");
        row("a huge zero point", "y = Int8Relu(x)", "", R"({"x": [6, [1], [1, 1e30]]})", "\"x\": its zero point");
    }
    void namesBadCaffe2Files() {
        QFETCH(std::string, net);
        QFETCH(std::string, init);
        QFETCH(std::string, valueInfo);
        QFETCH(std::string, message);
        VERIFY_CONTAINS(complaintsAbout([&] { return openCaffe2(net, init, valueInfo); }), message);
    }

    void refusesCheckpointShorterThanItsShape() {
        pb::caffe2::BlobProto blob;
        blob.set_name("w");
        blob.mutable_tensor()->add_dims(8'000'000'000);
        const ScratchFolder folder;
        writeFile(folder / "net.pbtxt", netDefText("y = Add(x, w)"));
        writeFile(folder / "net.minidb", minidbRecord("w", blob.SerializeAsString()));
        VERIFY_ERROR(loadModel(folder / "net.pbtxt"), "\"w\": it holds 11 bytes");
    }

    void infersSvmOfManyClassesWithoutItsMatrices() {
        const Model model =
            parseNet(fmt::format("input x float32[1,1]; label, y = ai.onnx.ml.SVMClassifier<classlabels_ints=[{0}] "
                                 "vectors_per_class=[1 {1}] "
                                 "coefficients=[{1}] support_vectors=[1] rho=[0]>(x); output y",
                                 fmt::join(Ints(4000, 0), " "), fmt::join(Ints(3999, 0), " ")));
        const ShapesPtr shapes = inferShapes(model.graph);
        QVERIFY(shapes->problems.empty());
        COMPARE_TEXT(toString(*shapes->type(model.graph->outputs[0])), "float32[1,7998000]");
    }

    void everyRowLowersOddOpsOrNamesThem() {
        std::mt19937 random(1);
        std::vector<const OpDefinition*> rows;
        for (const Format format : {Format::Caffe2, Format::Onnx}) {
            for (const auto& [key, row] : dialectFor(format)->ops()) rows.push_back(&row);
        }
        for (const OpDefinition* row : rows) {
            for (int opset = 6; opset < 26; ++opset) {
                const ShapesPtr shapes = inferShapes(oddOp(*row, opset, random));
                for (const Problem& problem : shapes->problems) VERIFY_CONTAINS(problem.message, row->type);
            }
        }
    }
};

KERF_SUITE(BadNetTest);
#include "bad_net_test.moc"
