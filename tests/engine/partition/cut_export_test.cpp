#include <nlohmann/json.hpp>

#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/onnx/records.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
using Json = nlohmann::json;

namespace {

/// Each version of "t" is still needed after the next one is written.
Model rewrittenBlobs() {
    return parseNet(
        "input x float32[2,4]; weight w float32[4,4]; weight b float32[4]\n"
        "t = FC(x, w, b); u = Tanh(t); t = Relu(x); v = Add(t, u); t = Tanh(v); y = Add(t, u); output y",
        Format::Caffe2);
}

Model diamond() {
    return parseNet(
        "input x float32[4,8]; weight w float32[8,8]; a = MatMul(x, w); b = Erf(a); y = Add(a, b); output y");
}

std::string typesOf(const Model& model) {
    std::vector<std::string> types;
    for (const Node& node : model.graph->nodes) types.push_back(node.type);
    return fmt::to_string(fmt::join(types, " "));
}

}  // namespace

class CutExportTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void annotatesOpIndexesFromTheLargest() {
        const Model model = CutTransformer::annotateOpIndex(
            parseNet("input x; a = Relu(x); b = Relu<net_pos=7>(a); y = Relu(b); output y", Format::Caffe2));
        Ints positions;
        for (const Node& node : model.graph->nodes) positions.push_back(*node.attribute("net_pos")->as<int64_t>());
        QCOMPARE(positions, (Ints{8, 7, 9}));
    }

    void findsTheModelId() {
        Model model = rewrittenBlobs();
        QVERIFY(CutTransformer::getModelId(model).starts_with("unnamed_"));
        model.arguments = {{"model_id", int64_t{12}}};
        COMPARE_TEXT(CutTransformer::getModelId(model), "12");
        model.arguments = {{"model_id", "ads"}};
        COMPARE_TEXT(CutTransformer::getModelId(model), "ads");
    }

    void carriesHintsAcrossTheRenaming() {
        Graph graph = *parseNet("input x; y = Relu(x); output y", Format::Caffe2).graph;
        graph.values[0].name = "x_0";
        const CutTransformer transformer({dialectFor(Format::Caffe2), std::make_shared<Graph>(graph)},
                                         {.shapes = parseShapeHints("x_0,2,3,float")});
        COMPARE_TEXT(transformer.input_mapping().at("x_0"), "x");
        COMPARE_TEXT(transformer.reverse_input_mapping().at("x"), "x_0");
        COMPARE_TEXT(toString(*transformer.partition().shapes->type(graph.outputs[0])), "float32[2,3]");
    }

    void dumpsShapes() {
        VERIFY_CONTAINS(CutTransformer::dumpNet(rewrittenBlobs(), *inferShapes(rewrittenBlobs().graph)),
                        "name: \"shape_info\"");
        VERIFY_CONTAINS(CutTransformer::dumpNet(diamond(), *inferShapes(diamond().graph)), "value_info");
    }

    void caffe2PartsAndCutNetGiveTheOutputs() {
        const Partition partition = partitionOf(rewrittenBlobs(), planFor("generic", "Tanh"));
        const NamedTensors inputs = drawInputs(*partition.shapes);
        const Tensor expected = runNet(partition.model, inputs)[0];
        const ScratchFolder folder;
        exportParts(partition, folder.path());
        VERIFY_CLOSE(runExportedParts(folder.path(), inputs).at("y"), expected);
        const Model cutNet = loadModel(folder / "cut_net");
        COMPARE_TEXT(typesOf(cutNet), "Onnxifi Tanh Onnxifi Tanh Onnxifi");
        VERIFY_CLOSE(runNet(cutNet, inputs)[0], expected);
    }

    void typesInputsOfUnknownShape() {
        Graph graph = *parseNet("input x; a = Cast<to=6>(x); b = Less(a, a); y = Where(b, a, a); output y").graph;
        graph.values[0].declaredDType = DType::Float32;
        const ScratchFolder folder;
        exportParts(partitionOf({dialectFor(Format::Onnx), std::make_shared<Graph>(graph)}, planFor("any", "Where")),
                    folder.path());
        const Model part = loadModel(folder / "part_1.onnx");
        std::vector<DType> types;
        for (const ValueId input : part.graph->inputs) types.push_back(part.graph->values[input].declaredDType);
        QVERIFY((types == std::vector{DType::Bool, DType::Int32}));
    }

    void plansKeepTheBoundsOfAHintFile() {
        const ScratchFolder folder;
        saveModel(parseNet("input x; y = Relu(x); output y", Format::Caffe2), folder / "net");
        writeFile(folder / "hints",
                  "shapes { name: 'x' shape { dims: [32, 4] data_type: FLOAT } dim_type: [BATCH, CONSTANT] }");
        QCOMPARE(runKerf({"partition", folder / "net", "--shapes", folder / "hints", "--save-plan", folder / "a.plan"})
                     .exitCode,
                 0);
        VERIFY_CONTAINS(readFile(folder / "a.plan"), "x,batch<=32,4,float32");
        QVERIFY(Json::parse(runKerf({"partition", folder / "a.plan", "--json"}).output)
                    .at("groups")
                    .at(0)
                    .at("input_bytes") == 32 * 4 * 4);
    }

    void replacesAnEarlierExport() {
        const ScratchFolder folder;
        writeFile(folder / "notes.txt", "mine");
        exportParts(partitionOf(diamond(), planFor("any", "Erf")), folder.path());
        VERIFY_ERROR(exportParts(partitionOf(loadModel(folder / "part_2.onnx"), planFor("any")), folder.path()),
                     "which the net is read from");
        exportParts(partitionOf(diamond(), planFor("any")), folder.path());
        std::set<std::string> names;
        for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
            names.insert(entry.path().filename());
        COMPARE_TEXT(fmt::to_string(fmt::join(names, " ")), "cut_net.onnx manifest.json notes.txt part_0.onnx");
    }

    void broadcastInputsCrossAsOneRow_data() {
        QTest::addColumn<bool>("isOnnx");
        QTest::addColumn<QString>("rows");
        QTest::newRow("ONNX, fixed batch") << true << "4";
        QTest::newRow("ONNX, any batch") << true << "batch";
        QTest::newRow("Caffe2, fixed batch") << false << "4";
        QTest::newRow("Caffe2, any batch") << false << "batch";
    }
    void broadcastInputsCrossAsOneRow() {
        QFETCH(bool, isOnnx);
        QFETCH(QString, rows);
        const Model model =
            parseNet(fmt::format("input user float32[{0},2]; input item float32[{0},2]; y = Add(user, item); output y",
                                 rows.toStdString()),
                     isOnnx ? Format::Onnx : Format::Caffe2);
        const Partition partition =
            partitionOf(model, {.config = {.maxBatchSize = 4, .inBatchBroadcast = true}, .broadcastInputs = {"user"}});
        QCOMPARE(Partitioner(partition.shapes).summarize(partition.plan, partition.cut).groups[0].inputBytes.value,
                 8 + 32);
        const ScratchFolder folder;
        exportParts(partition, folder.path());
        VERIFY_CONTAINS(typesOf(loadModel(folder / (isOnnx ? "part_0.onnx" : "part_0"))), "Tile Add");
        const NamedTensors inputs = {{"user", parseTensor("float32[1,2] 10 20")},
                                     {"item", parseTensor("float32[4,2] 1 2 3 4 5 6 7 8")}};
        const Tensor expected = parseTensor("float32[4,2] 11 22 13 24 15 26 17 28");
        VERIFY_CLOSE(runExportedParts(folder.path(), inputs).at("y"), expected);
        VERIFY_CLOSE(runNet(loadModel(folder / (isOnnx ? "cut_net.onnx" : "cut_net")), inputs)[0], expected);
    }

    void placesACaffe2NetWithCopies() {
        const Partition partition = partitionOf(rewrittenBlobs(), planFor("hip", "Tanh"));
        const ScratchFolder folder;
        exportPlacedNet(partition, folder / "placed.pb");
        const Model placed = loadModel(folder / "placed.pb");
        COMPARE_TEXT(typesOf(placed),
                     "CopyCPUToGPU CopyCPUToGPU CopyCPUToGPU FC Relu CopyGPUToCPU Tanh CopyCPUToGPU Add CopyGPUToCPU "
                     "Tanh CopyCPUToGPU Add CopyGPUToCPU");
        QVERIFY((caffe2::deviceOptionOf(placed.graph->nodes[3]) ==
                 caffe2::DeviceOption{DeviceTypeProto::HIP, {}, "group_0"}));
        QCOMPARE(QByteArray::fromStdString(caffe2::netText(placed)).count("partition_info {"), 5);
        const NamedTensors inputs = drawInputs(*partition.shapes);
        VERIFY_CLOSE(runNet(placed, inputs)[0], runNet(partition.model, inputs)[0]);
    }

    void annotatesOnnxLayers() {
        const ScratchFolder folder;
        exportPlacedNet(partitionOf(diamond(), planFor("xla", "Erf")), folder / "placed.onnx");
        COMPARE_TEXT(onnxMetadata(folder / "placed.onnx", 0, "layer_ann"), "xla");
        COMPARE_TEXT(onnxMetadata(folder / "placed.onnx", 1, "layer_ann"), "cpu");
    }

    void exportedConfigGivesTheSameCut() {
        Plan plan = planFor("any", "Tanh");
        plan.config.minOps = 3;
        plan.pins[{"u", "Tanh"}] = "any";
        plan.pins[{"y", "Add"}] = "any";
        const Partition partition = partitionOf(rewrittenBlobs(), plan);
        const ScratchFolder folder;
        exportAOTConfig(partition, folder / "aot.pb");
        const Plan replay{.config = loadAOTConfig(folder / "aot.pb"),
                          .blockedPositions = parsePositions(readFile(folder / "aot.blocked_positions.txt")),
                          .target = plan.target};
        COMPARE_TEXT(groupsText(partitionOf(partition.model, replay).cut), groupsText(partition.cut));
    }

    void commandsCutReplayAndCheck() {
        const ScratchFolder folder;
        const std::string net = folder / "net.onnx";
        const std::string plan = folder / "net.plan";
        saveModel(diamond(), net);
        const Json first =
            Json::parse(runKerf({"partition", net, "--pin", "1=cpu", "--save-plan", plan, "--json"}).output);
        QCOMPARE(first.at("groups").size(), 3);
        COMPARE_TEXT(first.at("fallbacks").at(0).at("reason").get<std::string>(), "it is pinned to cpu");
        QVERIFY(first.at("boundary_bytes") == 256 && first.at("timings_ms").at("cut") > 0);
        QVERIFY(Json::parse(runKerf({"partition", "--plan", plan, "--json"}).output).at("groups") ==
                first.at("groups"));
        VERIFY_CONTAINS(runKerf({"run", plan}).errors, "generic is not a device on this machine");

        QCOMPARE(runKerf({"partition", plan, "--max-groups", "3", "--max-fallbacks", "1"}).exitCode, 0);
        QCOMPARE(runKerf({"partition", plan, "--max-groups", "2"}).exitCode, 1);
        QCOMPARE(runKerf({"partition", plan, "--max-fallbacks", "0"}).exitCode, 1);
        VERIFY_CONTAINS(runKerf({"partition", net, "--block-pos", "3"}).errors, "the net has 3 ops");
        QCOMPARE(runKerf({"partition"}).exitCode, 2);
    }

    void tunesFromSavedProfiles() {
        const ScratchFolder folder;
        const Model model = diamond();
        saveModel(model, folder / "net.onnx");
        const auto saved = [&](const std::string& device, const std::array<double, 3>& times) {
            Profile profile{.total = {.median = Milliseconds(times[0] + times[1] + times[2])},
                            .ops = untimedOps(*model.graph)};
            for (const int op : {0, 1, 2}) {
                profile.steps.push_back({.label = model.graph->nodes[op].type,
                                         .device = device,
                                         .nodes = {{NodeId(op), 1.0}},
                                         .time = Milliseconds(times[op])});
            }
            addStepTimes(profile.steps, profile.ops);
            saveProfile(profile, folder / (device + ".kprofile"));
            return (folder / (device + ".kprofile")).string();
        };
        const ToolResult result = runKerf({"tune", folder / "net.onnx", "--profiles",
                                           saved("cpu", {9, 1, 1}) + "," + saved("hip", {1, 9, 2}), "--json"});
        QVERIFY2(result.exitCode == 0, result.errors.c_str());
        const Json tuned = Json::parse(result.output);
        QVERIFY(tuned.at("groups").size() == 2 && tuned.at("groups").at(0).at("device") == "hip");
        QVERIFY(std::abs(tuned.at("predicted_ms").get<double>() - 3) < 0.1 && tuned.at("measured_ms").is_null());
    }

    void commandsSplitAndTune() {
        const ScratchFolder folder;
        const std::string net = folder / "net.onnx";
        saveModel(diamond(), net);
        QCOMPARE(runKerf({"split", net, "--parts", "2", "--memory", "1 MiB", "-o", folder / "stages"}).exitCode, 0);
        QCOMPARE(Json::parse(readFile(folder / "stages/manifest.json")).at("parts").size(), 2);
        QCOMPARE(runKerf({"split", net, "--parts", "2", "--memory", "lots"}).exitCode, 2);

        // A rule file that runs on the CPU is measured as any device is.
        writeFile(folder / "twin.pbtxt", "name: 'twin' device: 'cpu'");
        const ToolResult tuned = runKerf({"tune", net, "--devices", "cpu," + (folder / "twin.pbtxt").string(),
                                          "--threads", "1", "-o", folder / "tuned.plan", "--json"});
        QVERIFY2(tuned.exitCode == 0, tuned.errors.c_str());
        QVERIFY(Json::parse(tuned.output).at("measured_ms") > 0);
        QVERIFY(Json::parse(runKerf({"partition", folder / "tuned.plan", "--json"}).output).at("groups") ==
                Json::parse(tuned.output).at("groups"));
    }
};

KERF_SUITE(CutExportTest);
#include "cut_export_test.moc"
