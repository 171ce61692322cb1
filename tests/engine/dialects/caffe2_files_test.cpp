#include <google/protobuf/util/message_differencer.h>

#include "engine/api/model_io.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/caffe2/cut_format.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/messages.h"
#include "engine/dialects/caffe2/net_files.h"
#include "engine/runtime/npy.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
using caffe2::NetDef;

namespace {

constexpr std::string_view layer = "in x w b; y = FC(x, w, b); out y";
constexpr std::string_view weights =
    R"(w = GivenTensorFill() <arg { name: "shape" ints: [1, 2] } arg { name: "values" floats: [2, 3] }>
                                        b = ConstantFill() <arg { name: "shape" ints: 1 } arg { name: "value" f: 1 }>)";

template <class Message = NetDef>
Message parsed(const std::string& text) {
    Message message;
    parseTextMessage(text, message);
    return message;
}

NetDef wholeNet(const Path& path) {
    const caffe2::NetFile file = caffe2::readNetFile(path);
    NetDef net = *file.net;
    file.source->files.restore(net);
    return net;
}

bool holdSameNet(const Path& a, const Path& b) {
    return google::protobuf::util::MessageDifferencer::Equals(wholeNet(a), wholeNet(b));
}

std::string inputsOf(const Model& model) {
    std::string names;
    for (const ValueId input : model.graph->inputs) {
        const Value& value = model.graph->values[input];
        names += fmt::format("{}{}{}", names.empty() ? "" : " ", value.source, value.weight ? "=default" : "");
    }
    return names;
}

/// The result of `layer` with `weights` is 6.
double layerResult(const Model& model) { return runNet(model, {{"x", parseTensor("float32[1,2] 1 1")}})[0].item(); }

std::string blobRecord(const std::string& key, const std::string& blobText) {
    return minidbRecord(key, parsed<pb::caffe2::BlobProto>(blobText).SerializeAsString());
}

std::string checkpoint() {
    return blobRecord("w#%1", R"(name: "w" tensor { dims: [1, 2] float_data: 3 segment { begin: 1 end: 2 } })") +
           blobRecord("w#%0", R"(name: "w" tensor { dims: [1, 2] float_data: 2 segment { begin: 0 end: 1 } })") +
           blobRecord("b#%0", R"(name: "b" tensor { dims: 1 data_type: FLOAT float_data: 1 })");
}

}  // namespace

class Caffe2Files : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void namesVersions_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("names");
        const auto row = [](const char* title, const std::string& net, const std::string& names) {
            QTest::newRow(title) << net << names;
        };
        row("outputs keep their names", "y = Relu(x); y = Tanh(y); y = Exp(y); out y",
            "y_0 = Relu(x); y_1 = Tanh(y_0); y = Exp(y_1)");
        row("an input is also an output", "x = Relu(x); out x", "x_0 = Relu(x)");
        row("a version is named like an input", "y = Relu(x); z = Add(y, y_0); out z",
            "y_0.1 = Relu(x); z = Add(y_0.1, y_0)");
        row("an op must work in place", "i = Copy(x); i = Iter(i); i = Copy(i); z = Copy(i); out z",
            "i_0 = Copy(x); i_0.1 = Iter(i_0); i_1 = Copy(i_0.1); z = Copy(i_1)");
        row("a fill is a default", "y = ConstantFill(x); y = Relu(y); z = Copy(y); out z",
            "y_0 = ConstantFill(x); y_0.1 = Relu(y_0); z = Copy(y_0.1)");
    }
    void namesVersions() {
        QFETCH(std::string, net);
        QFETCH(std::string, names);
        COMPARE_TEXT(listing(*openCaffe2(net).graph), names);
    }

    void writesSafeBlobs_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("blobs");
        const auto row = [](const char* title, const std::string& net, const std::string& blobs) {
            QTest::newRow(title) << net << blobs;
        };
        row("versions get blobs of their own", "y = Relu(x); y = Tanh(y); out y", "y_0 = Relu(x); y = Tanh(y_0)");
        row("an in-place chain shares its output's blob", "i = Copy(x); i = Iter(i); out i",
            "i = Copy(x); i = Iter(i)");
        row("an input stays overwritten", "x = Relu(x); out x", "x = Relu(x)");
        row("outputs are implied", "y = Relu(x); z = Exp(y); w = Exp(x)", "y_0 = Relu(x); z = Exp(y_0); w = Exp(x)");
    }
    void writesSafeBlobs() {
        QFETCH(std::string, net);
        QFETCH(std::string, blobs);
        COMPARE_TEXT(listing(*rewritten(openCaffe2(net)).graph, &Value::source), blobs);
    }

    void copiesWhatALaterOpStillReads() {
        Model model = openCaffe2("i = Copy(x); old = Negative(i); i = Iter(i); x = Negative(i); out old i x");
        const Graph& graph = *model.graph;
        const NodeId order[] = {NodeId(0), NodeId(2), NodeId(3), NodeId(1)};
        model.graph = std::make_shared<const Graph>(extractGraph(graph, order, graph.outputs));
        const Model saved = rewritten(model);
        COMPARE_TEXT(listing(*saved.graph, &Value::source),
                     "i_0 = Copy(x); i = Copy(i_0); i = Iter(i); x = Negative(i); old = Negative(i_0)");
    }

    void neverWritesALayerOverItsInput() {
        const Model model =
            parseNet("input x float32[1,2]; weight w float32[2,2]; weight b float32[2]; x = FC(x, w, b); output x",
                     Format::Caffe2);
        const Model saved = rewritten(model);
        COMPARE_TEXT(listing(*saved.graph, &Value::source), "x_3 = FC(x, w, b); x = Copy(x_3)");
        VERIFY_CLOSE(runNet(saved)[0], runNet(model)[0]);
    }

    void writesWeightsOfEveryType() {
        for (const std::string type :
             {"float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool"}) {
            const Model model =
                parseNet(fmt::format("weight w {}[3] 1 0 1; y = Copy(w); output y", type), Format::Caffe2);
            QVERIFY2(runNet(rewritten(model))[0] == parseTensor(type + "[3] 1 0 1"), type.c_str());
        }
        VERIFY_ERROR(rewritten(parseNet("weight w float64[1] 0.1; y = Copy(w); output y", Format::Caffe2)),
                     "would round");
    }

    void partsGetTheSameRandomWeights() {
        Model model = openCaffe2(
            "y = Copy(a); r = GaussianFill(y); z = Add(b, r); out y z",
            R"(a = XavierFill() <arg { name: "shape" ints: [2, 3] }>; b = XavierFill() <arg { name: "shape" ints: [2, 3] }>)");
        const Tensors whole = runNet(model);
        QVERIFY(runNet(rewritten(model))[1] == whole[1]);
        const NodeId first[] = {NodeId(0)};
        model.graph = std::make_shared<const Graph>(extractGraph(*model.graph, first, model.graph->nodes[0].outputs));
        const ScratchFolder folder;
        saveModel(model, folder.path());
        QCOMPARE(wholeNet(folder / "init_net.pb").op_size(), 1);
        QVERIFY(runNet(loadModel(folder.path()))[0] == whole[0]);
    }

    void tellsInputsFromWeights_data() {
        QTest::addColumn<std::string>("fill");
        QTest::addColumn<std::string>("valueInfo");
        QTest::addColumn<std::string>("inputs");
        const auto row = [](const char* title, const std::string& fill, const std::string& info,
                            const std::string& inputs) { QTest::newRow(title) << fill << info << inputs; };
        row("no fill", "", "", "x");
        row("one zero", R"(x = ConstantFill() <arg { name: "shape" ints: 1 }>)", "", "x");
        row("zeros of the real shape", R"(x = ConstantFill() <arg { name: "shape" ints: [4, 2] }>)", "", "x");
        row("the mobile exporter's",
            R"(x = GivenTensorFill() <arg { name: "shape" ints: [1, 1] } arg { name: "values" floats: 0 }>)", "", "x");
        row("a saved batch", R"(x = UniformFill() <arg { name: "shape" ints: [4, 2] }>)", "", "x=default");
        row("listed inputs decide", R"(x = ConstantFill() <arg { name: "shape" ints: [4, 2] }>)", "{}", "");
    }
    void tellsInputsFromWeights() {
        QFETCH(std::string, fill);
        QFETCH(std::string, valueInfo);
        QFETCH(std::string, inputs);
        COMPARE_TEXT(inputsOf(openCaffe2(layer, fmt::format("{}\n{}", weights, fill), valueInfo)), inputs);
    }

    void namesAMissingWeight() {
        const Model model = openCaffe2(layer, weights.substr(0, weights.find('\n')), R"({"x": [1, [1, 2]]})");
        VERIFY_CONTAINS(model.warnings.at(0), "lacks 1 weight");
        VERIFY_ERROR(runNet(model), "the weight \"b\" of FC \"y\" is missing: init_net.pbtxt does not make it");
        QCOMPARE(runNet(model, {{"x", parseTensor("float32[1,2] 1 1")}, {"b", parseTensor("float32[1] 2")}})[0].item(),
                 7.0);
    }

    void aFedTensorReplacesAWeight() {
        const ScratchFolder folder;
        saveModel(openCaffe2(layer, weights), folder / "net");
        writeTensorFolder(folder / "in", {{"x", parseTensor("float32[1,2] 1 1")}, {"b", parseTensor("float32[1] 5")}});
        QCOMPARE(runKerf({"run", folder / "net", "--inputs", folder / "in", "--outputs", folder / "out"}).exitCode, 0);
        QCOMPARE(readNpy(folder / "out/y.npy").item(), 10.0);
    }

    void infersWhatItCanWithoutWeights() {
        const Model model = openCaffe2(R"(y = Conv(x, w, b) <arg { name: "kernel" i: 3 }>; out y)");
        const ShapesPtr shapes = inferShapes(model.graph, parseShapeHints("x,1,3,8,8"));
        COMPARE_TEXT(toString(*shapes->type(model.graph->outputs[0])), "float32[1,?1,6,6]");
        VERIFY_CONTAINS(shapes->problems.at(0).message, "no init net was found");
    }

    void findsTheInitNet_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("init");
        for (const auto& [net, init] : {std::pair("predict_net.pb", "init_net.pb"),
                                        {"model.pb", "model_init.pb"},
                                        {"a_predict.model", "a_init.model"},
                                        {"fc_pred_net.pbtxt", "fc_init_net.pb"},
                                        {"yoloPredict.pb", "yoloInit.pb"},
                                        {"infinite.pb", "infinite_init.pb"}}) {
            QTest::newRow(net) << net << init;
        }
    }
    void findsTheInitNet() {
        QFETCH(QString, net);
        QFETCH(QString, init);
        const ScratchFolder folder;
        writeFile(folder / net.toStdString(), netDefText(layer));
        writeFile(folder / init.toStdString(), parsed(netDefText(weights)).SerializeAsString());
        writeFile(folder / "other_init_net.pb", "not a net");
        QCOMPARE(layerResult(loadModel(folder / net.toStdString())), 6.0);
    }

    void readsCheckpointsAndPredictorFiles() {
        const ScratchFolder folder;
        writeFile(folder / "net.pbtxt", netDefText(layer));
        writeFile(folder / "saved.db", checkpoint());
        QCOMPARE(layerResult(rewritten(loadModel(folder / "net.pbtxt", {.init = folder / "saved.db"}))), 6.0);
        VERIFY_ERROR(loadModel(folder / "saved.db"), "holds weights but no net");

        const auto meta = parsed<pb::caffe2::MetaNetDef>(
            fmt::format(R"(nets {{ key: "PREDICT_NET_TYPE" value {{ {} }} }})", netDefText(layer)));
        pb::caffe2::BlobProto blob;
        blob.set_name("!!META_NET_DEF");
        blob.set_content(meta.SerializeAsString());
        const std::string predictor = blobRecord(blob.name(), blob.DebugString()) + checkpoint();
        writeFile(folder / "model.mdl", predictor);
        QCOMPARE(layerResult(loadModel(folder / "model.mdl")), 6.0);
        writeFile(folder / "model.mdl", predictor.substr(0, predictor.size() - 3));
        VERIFY_ERROR(loadModel(folder / "model.mdl"), "cut short");
    }

    void readsPlans() {
        const ScratchFolder folder;
        const std::string text = fmt::format(R"(network {{ name: "m_init" {} }} network {{ name: "m" {} }})",
                                             netDefText(weights), netDefText(layer));
        const std::string binary = parsed<pb::caffe2::PlanDef>(text).SerializeAsString();
        for (const std::string& bytes : {text, binary}) {
            writeFile(folder / "plan.pb", bytes);
            const Model model = loadModel(folder / "plan.pb");
            QCOMPARE(layerResult(model), 6.0);
            saveModel(model, folder / "saved.pb");
            QVERIFY(readFile(folder / "saved.pb") == binary);
        }
    }

    void keepsUnknownFields() {
        const ScratchFolder folder;
        NetDef net = parsed(netDefText("y = Novel(x) <engine: \"A,B\">; out y"));
        net.mutable_op(0)->mutable_unknown_fields()->AddVarint(99, 7);
        writeFile(folder / "net.pb", net.SerializeAsString());
        Model model = loadModel(folder / "net.pb");
        VERIFY_ERROR(saveModel(model, folder / "saved.pbtxt"), "would lose fields");
        model.graph = std::make_shared<const Graph>(*model.graph);
        saveModel(model, folder / "saved.pb");
        QVERIFY(wholeNet(folder / "saved.pb").op(0).SerializeAsString() == net.op(0).SerializeAsString());
    }

    void storesShapesAndDevices() {
        Model model = openCaffe2(R"(y = FC(x, w, b) <device_option { device_type: 1 cuda_gpu_id: 2 }>
                                    q = Int8Quantize(y) <arg { name: "Y_scale" f: 0.5 }>; z = Novel(q); out z)",
                                 weights);
        QVERIFY(caffe2::deviceOptionOf(model.graph->nodes[0]) == (caffe2::DeviceOption{DeviceTypeProto::CUDA, 2}));
        model = caffe2::withShapeInfo(model, *inferShapes(model.graph, {}, {.maxBatchSize = 8}));
        Graph graph = *model.graph;
        const caffe2::DeviceOption option{DeviceTypeProto::FPGA, {}, "p0"};
        caffe2::setDeviceOption(graph.nodes[0], option);
        model.graph = std::make_shared<const Graph>(graph);
        model = rewritten(caffe2::withPartitionInfo(model, {{"p0", {1, 2}}}));

        QVERIFY(caffe2::deviceOptionOf(model.graph->nodes[0]) == option);
        VERIFY_CONTAINS(caffe2::netText(model), "partition_info {\n  name: \"p0\"\n  device_id: 1\n  device_id: 2\n}");
        VERIFY_CONTAINS(caffe2::netText(model), "qshape_info");
        COMPARE_TEXT(toString(*model.graph->values[model.graph->inputs[0]].declared), "float32[batch,2]");
        QCOMPARE(model.graph->values[model.graph->nodes[1].outputs[0]].declared->quantization->scale, 0.5F);
    }

    void readsBoundShapes() {
        const ScratchFolder folder;
        writeFile(folder / "hints",
                  R"(shapes { name: "ids" shape { dims: [8, 3] data_type: INT64 } dim_type: [BATCH, CONSTANT] })");
        const TensorType type = caffe2::loadBoundShapes(folder / "hints").at("ids");
        COMPARE_TEXT(toString(type), "int64[batch,3]");
        QCOMPARE(type.shape[0].bound(), 8);
    }

    void runsACutNet() {
        const Model model = openCaffe2("y = FC(x, w, b); y, d = Concat(y, y); y = Tanh(y); e = Copy(d); out y e",
                                       weights, R"({"x": [1, [1, 2]]})");
        const Graph& graph = *model.graph;
        Cut cut{{{.needed = true, .nodes = {NodeId(0), NodeId(1)}, .input_nodes = graph.nodes[0].inputs},
                 {.group_id = 1, .nodes = {NodeId(2), NodeId(3)}}}};
        for (const ValueId value : graph.nodes[1].outputs)
            cut.groups[0].external_output_refs[graph.values[value].name] = value;
        const Model inMemory = caffe2::cutNet(model, *inferShapes(model.graph), cut, "7");
        const Model saved = rewritten(inMemory);
        COMPARE_TEXT(listing(*saved.graph, &Value::source), "y_1, d_0 = Onnxifi(x); y = Tanh(y_1); e = Copy(d_0)");
        const NamedTensors inputs{{"x", parseTensor("float32[1,2] 0.1 -0.5")}};
        QVERIFY(runNet(saved, inputs) == runNet(model, inputs));
        QVERIFY(runNet(inMemory, inputs) == runNet(model, inputs));
    }

    void refusesWhatIsNoNet() {
        const ScratchFolder folder;
        for (const auto& [bytes, cause] : {std::pair("op { input: \"x\" }", "no type"),
                                           {"# nothing", "holds no Caffe2 net"},
                                           {"op { typo: 1 }", "typo"}}) {
            writeFile(folder / "net.pbtxt", bytes);
            VERIFY_ERROR(loadModel(folder / "net.pbtxt"), cause);
        }
        VERIFY_ERROR(
            layerResult(openCaffe2(
                layer, R"(w = GivenTensorFill() <arg { name: "shape" ints: [1, 2] } arg { name: "values" floats: 2 }>
                                                      b = ConstantFill() <arg { name: "shape" ints: 1 }>)")),
            "holds 1 values");
    }

    void savesTheCorpusUnchanged() {
        SKIP_WITHOUT_SHARED();
        const ScratchFolder folder;
        int count = 0;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(sharedFolder() / "corpus/caffe2")) {
            const std::string extension = entry.path().extension().string();
            if (!entry.is_regular_file() || extension == ".txt" || extension == ".json" || entry.file_size() == 0)
                continue;
            saveModel(loadModel(entry.path()), folder / "saved.pb");
            QVERIFY2(holdSameNet(entry.path(), folder / "saved.pb"), entry.path().c_str());
            ++count;
        }
        QVERIFY(count > 100);
    }
};

KERF_SUITE(Caffe2Files);
#include "caffe2_files_test.moc"
