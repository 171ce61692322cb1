#include "engine/api/model_io.h"
#include "engine/base/json.h"
#include "engine/partition/exports/exports.h"
#include "engine/runtime/npy.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
namespace fs = std::filesystem;

namespace {

constexpr int weightSize = 500;

Model edited(Model model) {
    model.graph = std::make_shared<Graph>(*model.graph);
    return model;
}

Model netWith(float weight, Format format) {
    Graph graph =
        *parseNet("input x float32[500]; weight w float32[500]; a = Add(x, w); y = Tanh(a); output y", format).graph;
    graph.values[graph.findValue("w")].weight = std::make_shared<Weight>(Tensor::of(std::vector(weightSize, weight)));
    return {dialectFor(format), std::make_shared<Graph>(std::move(graph))};
}

void writeWeights(const Path& path, float weight) {
    const std::vector values(weightSize, weight);
    writeFile(path, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

/// Its weight is the whole of the file at `location`.
Path writeReaderOf(const Path& path, const std::string& location) {
    return writeOnnx(path, onnxValue("input", "x", "float32[500]") + onnxNode("Tanh", "x", "a") +
                               onnxNode("Add", "a,w", "y") + onnxValue("output", "y", "float32[500]") +
                               "initializer { name: 'w' data_type: 1 dims: 500 data_location: 1 "
                               "external_data { key: 'location' value: '" +
                               location + "' } }");
}

Model externalNetWith(float weight, const ScratchFolder& folder) {
    writeWeights(folder / "source/w.bin", weight);
    return edited(loadModel(writeReaderOf(folder / "source/net.onnx", "w.bin")));
}

float weightIn(const Path& path) {
    const Model model = loadModel(path);
    const WeightPtr& weight = model.graph->values[model.graph->findValue("w")].weight;
    return weight ? weight->load().data<float>()[0] : -1;
}

void exportTo(const Path& folder, const Model& model, const std::string& blocked = {}) {
    exportParts(partitionOf(model, planFor("any", blocked)), folder);
}

}  // namespace

class OtherModelsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aFolderKeepsTheNetThatItHolds_data() {
        QTest::addColumn<QString>("kind");
        for (const char* kind : {"Caffe2", "ONNX", "external data"}) QTest::newRow(kind) << kind;
    }
    void aFolderKeepsTheNetThatItHolds() {
        QFETCH(QString, kind);
        const ScratchFolder folder;
        const auto net = [&](float weight) {
            return kind == "external data" ? externalNetWith(weight, folder)
                                           : netWith(weight, kind == "ONNX" ? Format::Onnx : Format::Caffe2);
        };
        const Path saved = saveModel(net(1), folder / "out");
        QVERIFY(saved == folder / "out" / (kind == "Caffe2" ? "predict_net.pb" : "model.onnx"));
        QVERIFY(saveModel(net(1), folder / "out") == saved);
        VERIFY_ERROR(saveModel(net(2), folder / "out"), "already holds another net, " + saved.string());
        QCOMPARE(weightIn(saved), 1);

        Model own = net(3);
        own.files = loadModel(saved).files;
        saveModel(own, folder / "out");
        QCOMPARE(weightIn(saved), 3);
        saveModel(net(4), saved);
        QCOMPARE(weightIn(saved), 4);
    }

    void revisionsKeepTheBlobsThatTheyShare_data() {
        QTest::addColumn<bool>("isEdited");
        QTest::addColumn<QString>("name");
        QTest::newRow("edited, in place") << true << "model.onnx";
        QTest::newRow("untouched, in place") << false << "model.onnx";
        QTest::newRow("untouched, beside it") << false << "copy.onnx";
    }
    void revisionsKeepTheBlobsThatTheyShare() {
        QFETCH(bool, isEdited);
        QFETCH(QString, name);
        const ScratchFolder folder;
        writeWeights(folder / "blobs/data", 1);
        const std::string graph = readFile(writeReaderOf(folder / "blobs/graph", "model.onnx.data"));
        for (const char* revision : {"r1", "r2"}) {
            create_directory(folder / revision);
            fs::create_symlink("../blobs/graph", folder / revision / "model.onnx");
            fs::create_symlink("../blobs/data", folder / revision / "model.onnx.data");
        }
        const Model model = isEdited ? externalNetWith(2, folder) : loadModel(folder / "r1");
        QCOMPARE(weightIn(saveModel(model, folder / "r1" / name.toStdString())), isEdited ? 2 : 1);
        QCOMPARE(weightIn(folder / "r2"), 1);
        QVERIFY(readFile(folder / "blobs/graph") == graph);
    }

    void dataStaysForAnyNetThatReadsIt_data() {
        QTest::addColumn<QString>("reader");
        QTest::addColumn<QString>("location");
        QTest::newRow("under any name") << "out/backup" << "m.onnx.data";
        QTest::newRow("through a link") << "out/other.onnx" << "link";
        QTest::newRow("from the folder above") << "other.onnx" << "out/m.onnx.data";
    }
    void dataStaysForAnyNetThatReadsIt() {
        QFETCH(QString, reader);
        QFETCH(QString, location);
        const ScratchFolder folder;
        saveModel(externalNetWith(1, folder), folder / "out/m.onnx");
        fs::create_symlink("m.onnx.data", folder / "out/link");
        const Path other = writeReaderOf(folder / reader.toStdString(), location.toStdString());
        QCOMPARE(weightIn(saveModel(externalNetWith(2, folder), folder / "out/m.onnx")), 2);
        QCOMPARE(weightIn(other), 1);
    }

    void hardLinksKeepTheirContent() {
        const ScratchFolder folder;
        saveModel(externalNetWith(1, folder), folder / "a");
        fs::copy(folder / "a", folder / "b", fs::copy_options::recursive | fs::copy_options::create_hard_links);
        saveModel(externalNetWith(2, folder), folder / "a/model.onnx");
        QCOMPARE(weightIn(folder / "b"), 1);
    }

    void aNetDoesNotReplaceWeights() {
        const ScratchFolder folder;
        for (const char* name : {"a", "b"}) saveModel(netWith(1, Format::Caffe2), folder / name);
        const Model model = loadModel(folder / "a");
        VERIFY_ERROR(saveModel(model, folder / "a/init_net.pb"), "the net itself needs");
        VERIFY_ERROR(saveModel(model, folder / "b/init_net.pb"), "b/predict_net.pb needs");
        VERIFY_ERROR(saveModel(model, folder / "c/my_init.pb"), "the weights would not be found");
        QCOMPARE(weightIn(folder / "a") + weightIn(folder / "b"), 2);
    }

    void anInitNetStaysForAnyNetThatReadsIt() {
        const ScratchFolder folder;
        saveModel(netWith(1, Format::Caffe2), folder.path());
        copy_file(folder / "predict_net.pb", folder / "variant.pb");
        VERIFY_ERROR(saveModel(netWith(2, Format::Caffe2), folder / "predict_net.pb"), "variant.pb needs");
        // The variant takes the folder's only init net, and must go on doing so.
        QCOMPARE(weightIn(saveModel(netWith(3, Format::Caffe2), folder / "new.pb")), 3);
        QCOMPARE(weightIn(folder / "variant.pb"), 1);
        VERIFY_ERROR(saveModel(netWith(4, Format::Caffe2), folder / "variant_net.pb"), "from finding its weights");

        remove(folder / "new.pb");
        VERIFY_ERROR(saveModel(netWith(5, Format::Caffe2), folder / "new.pb"), "new_init.pb");
    }

    void aSecondExportSparesTheDataOfACopy_data() {
        QTest::addColumn<QString>("blocked");
        QTest::newRow("the part is written again") << "Tanh";
        QTest::newRow("the part goes") << "";
    }
    void aSecondExportSparesTheDataOfACopy() {
        QFETCH(QString, blocked);
        const ScratchFolder folder;
        exportTo(folder / "parts", externalNetWith(1, folder), "Tanh");
        copy_file(folder / "parts/part_1.onnx", folder / "parts/keep.onnx");
        exportTo(folder / "parts", externalNetWith(2, folder), blocked.toStdString());
        QCOMPARE(weightIn(folder / "parts/keep.onnx"), 1);
        QCOMPARE(weightIn(folder / (blocked.isEmpty() ? "parts/part_0.onnx" : "parts/part_1.onnx")), 2);

        exportTo(folder / "parts", netWith(3, Format::Caffe2));
        std::set<std::string> names;
        for (const auto& entry : fs::directory_iterator(folder / "parts")) names.insert(entry.path().filename());
        COMPARE_TEXT(fmt::to_string(fmt::join(names, " ")), "cut_net keep.onnx manifest.json part_0 part_1.onnx.data");
    }

    void anExportSparesModelsWithThePartsNames_data() {
        QTest::addColumn<bool>("isOnnx");
        QTest::newRow("ONNX") << true;
        QTest::newRow("Caffe2") << false;
    }
    void anExportSparesModelsWithThePartsNames() {
        QFETCH(bool, isOnnx);
        const Format format = isOnnx ? Format::Onnx : Format::Caffe2;
        const ScratchFolder folder;
        const Path mine = folder / (isOnnx ? "part_1.onnx" : "part_1/predict_net.pb");
        exportTo(folder.path(), netWith(1, format), "Tanh");
        saveModel(netWith(7, format), mine);
        VERIFY_ERROR(exportTo(folder.path(), netWith(2, format), "Tanh"), mine.string());
        exportTo(folder.path(), netWith(2, format));
        QCOMPARE(weightIn(mine), 7);
        VERIFY_ERROR(exportTo(folder.path(), netWith(2, format), "Tanh"), mine.string());
    }

    void otherFilesDoNotReplaceAModel() {
        const ScratchFolder folder;
        const Partition partition = partitionOf(netWith(1, Format::Onnx), planFor("any"));
        saveModel(netWith(1, Format::Caffe2), folder.path());
        writeWeights(folder / "w.npy", 1);
        writeReaderOf(folder / "m.onnx", "w.npy");
        fs::create_symlink("w.npy", folder / "link");
        for (const char* name : {"m.onnx", "w.npy", "link", "predict_net.pb", "init_net.pb", "value_info.json"}) {
            VERIFY_ERROR(savePlan(partition.plan, folder / name), "would replace");
            VERIFY_ERROR(exportAOTConfig(partition, folder / name), "would replace");
        }
        VERIFY_ERROR(writeTensorFolder(folder.path(), {{"w", parseTensor("float32[2]")}}), "m.onnx needs");
        QCOMPARE(weightIn(folder / "m.onnx") + weightIn(folder / "predict_net.pb"), 2);
        for (int time = 0; time < 2; ++time) {
            savePlan(partition.plan, folder / "a.plan");
            exportAOTConfig(partition, folder / "aot.pb");
            QCOMPARE(runKerf({"partition", folder.path(), "--dump", folder / "dump.pbtxt"}).exitCode, 0);
        }
    }

    void commandsSayWhereTheySaved() {
        const ScratchFolder folder;
        const Path net = saveModel(netWith(1, Format::Onnx), folder / "net.onnx");
        VERIFY_CONTAINS(runKerf({"extract", net, "-o", folder / "a"}).output, (folder / "a/model.onnx").string());
        VERIFY_CONTAINS(runKerf({"partition", net, "--save-placed", folder / "b"}).output,
                        "Saved as " + (folder / "b/model.onnx").string());
        const ToolResult split = runKerf({"split", net, "--parts", "2", "-o", folder / "c", "--json"});
        QVERIFY(parseJson(split.output).at("saved") == Json::array({(folder / "c").string()}));
    }
};

KERF_SUITE(OtherModelsTest);
#include "other_models_test.moc"
