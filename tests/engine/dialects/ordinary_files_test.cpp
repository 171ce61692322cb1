#include <QScopeGuard>
#include <QXmlStreamReader>

#include <clocale>

#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/base/escapes.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/layout/drawing/picture_files.h"
#include "engine/layout/geometry/layout.h"
#include "engine/partition/plan/blocked_types.h"
#include "engine/partition/plan/plan.h"
#include "engine/runtime/npy.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/programs.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Path sample() { return sourceFolder() / "resources/samples/keyword_spotter"; }
Path released(const char* name) { return sourceFolder() / "tests/data/version_1" / name; }

/// With a byte-order mark, CRLF, and spaces after commas.
std::string asFromWindows(std::string_view text) {
    return "\xEF\xBB\xBF" + QByteArray(text.data(), text.size()).replace("\n", "\r\n").replace(",", ", ").toStdString();
}

/// Each text file that Kerf reads, read and then written again, and the pictures of the sample.
std::string allTextsOfTheSample(const Path& folder) {
    const Model model = loadModel(sample());
    saveModel(model, folder / "net.pbtxt");
    savePlan(loadPlan(released("keyword_spotter.plan")), folder / "plan");
    const Profile profile = loadProfile(released("keyword_spotter.kprofile"), model.graph);
    for (const char* name : {"p.kprofile", "p.csv", "p.trace.json"}) saveProfile(profile, folder / name);
    layout::Graphviz graphviz;
    const layout::PicturePtr picture =
        layout::layOut(std::make_shared<const layout::ShownNet>(model.graph, inferShapes(model.graph)), {}, graphviz);
    const layout::PictureStyle style = layout::styleOf(*picture, {});
    std::string texts = layout::svgOf(*picture, style) + layout::dotOf(*picture, style, nullptr) +
                        fingerprintOf(*model.graph) + targetText(findTarget("tensorrt"));
    for (const char* name : {"net.pbtxt", "net_init.pbtxt", "plan", "p.kprofile", "p.csv", "p.trace.json"})
        texts += readFile(folder / name);
    return texts;
}

/// `name` is the input, and starts the names of all else.
Model netNamed(const std::string& name, Format format) {
    Graph graph = *parseNet("input x float32[2]; a = Relu(x); b = Erf(a); y = Relu(b); output y", format).graph;
    for (Value& value : graph.values) value.name = value.source = value.name == "x" ? name : name + value.name;
    graph.name = name;
    return {dialectFor(format), std::make_shared<Graph>(std::move(graph))};
}

}  // namespace

class OrdinaryFilesTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsTextFromWindowsUnderAnyName() {
        const ScratchFolder scratch;
        const Path folder = scratch / "Modèle 模型";
        for (const char* name : {"predict_net.pbtxt", "init_net.pbtxt", "value_info.json"})
            writeFile(folder / name, asFromWindows(readFile(sample() / name)));
        const Model model = loadModel(folder);
        QVERIFY(model.warnings.empty() && runNet(model) == runNet(loadModel(sample())));

        const auto saved = [&](std::string_view text) {
            writeFile(folder / "réglages.PB", asFromWindows(text));
            return folder / "réglages.PB";
        };
        const AOTConfig config = loadAOTConfig(
            saved("Max_Batch_Size: 8\nmax_seq_size: 1\nin_batch_broadcast: True\nonnxifi_blacklist_ops: 'fc,Relu'\n"));
        QVERIFY(config.maxBatchSize == 8 && blockedTypesOf(config).contains("FC") &&
                blockedTypesOf(config).contains("Relu"));
        QVERIFY(findTarget(saved("name: 'a'\nop { types: 'A,B' }\n").string()) ==
                parseTarget("name: 'a' op { types: 'A' types: 'B' }"));
        const Plan plan = loadPlan(saved("# Mine\n\nKerf_Plan: 1 shapes: 'mel,1,2'\nblocked_positions: '1,3'\n"));
        COMPARE_TEXT(toString(plan.shapes) + " " + positionsText(plan.blockedPositions), "mel,1,2 1,3");
        const Path profile = saved(readFile(released("keyword_spotter.kprofile")));
        QCOMPARE(loadProfile(profile, model.graph).total.runs, 3);
    }

    /// Qt sets the user's locale, so that is how the engine runs in the window.
    void decimalCommasChangeNoFile() {
        const ScratchFolder folder;
        const std::string expected = allTextsOfTheSample(folder.path());
        const auto restore =
            qScopeGuard([usual = std::string(setlocale(LC_ALL, nullptr))] { setlocale(LC_ALL, usual.c_str()); });
        // Few machines have such a locale installed, so the test makes its own.
        const ScratchFolder locales;
        QCOMPARE(runProgram("localedef", {"-i", "de_DE", "-f", "ISO-8859-1", locales / "commas"}).exitCode, 0);
        qputenv("LOCPATH", locales.path().c_str());
        QVERIFY(setlocale(LC_ALL, "commas"));
        qunsetenv("LOCPATH");
        COMPARE_TEXT(localeconv()->decimal_point, ",");
        QVERIFY(allTextsOfTheSample(folder.path()) == expected);
    }

    void reportsBlockedTypesThatMatchNothing() {
        const std::string errors = runKerf({"partition", sample(), "--block", "relu, MaxPol, Gather"}).errors;
        COMPARE_TEXT(errors,
                     "warning: the net has no MaxPol to block; the nearest that it has is MaxPool\n"
                     "warning: the net has no Gather to block\n");
    }

    void namesStayText_data() {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<bool>("isOnnx");
        QTest::newRow("markup, ONNX") << QByteArray("=1+1 \"<b>&'\\, #../../a\n\x1b[2J ") << true;
        QTest::newRow("not UTF-8, ONNX") << QByteArray("../\xff\xc3") << true;
        QTest::newRow("both, Caffe2") << QByteArray("=1+1\"<b>,/../\xfe") << false;
    }
    void namesStayText() {
        QFETCH(QByteArray, bytes);
        QFETCH(bool, isOnnx);
        const std::string name = bytes.toStdString();
        const ScratchFolder folder;
        const Path net = folder / "net";
        saveModel(netNamed(name, isOnnx ? Format::Onnx : Format::Caffe2), net);
        const auto run = [&](const std::vector<std::string>& arguments) {
            const ToolResult result = runKerf(arguments);
            const bool isPlain = isUtf8(result.output) && result.output.find('\x1b') == std::string::npos;
            [&] { QVERIFY2(result.exitCode == 0 && result.errors.empty() && isPlain, result.errors.c_str()); }();
            return result.output;
        };
        VERIFY_CONTAINS(run({"inspect", net}), printable(name));
        QVERIFY(parseJson(run({"inspect", net, "--json"})).at("tensors").at(name).at("dims") == Json::array({2}));

        run({"run", net, "--device", "cpu", "--save-inputs", folder / "in", "--outputs", folder / "out"});
        QVERIFY(readTensorFolder(folder / "out").contains(name + "y"));
        run({"tune", net, "--inputs", folder / "in", "--devices", "cpu,fpga", "--estimate", "-o", folder / "plan"});
        run({"partition", folder / "plan", "-v", "--pin", "1=generic", "--save-plan", folder / "plan", "-o",
             folder / "parts"});
        QVERIFY(isUtf8(readFile(folder / "plan")));
        const Plan plan = loadPlan(folder / "plan");
        QVERIFY(plan.shapes.contains(name) && plan.pins.contains({name + (isOnnx ? "b" : "b_0"), "Erf"}));
        QVERIFY(parseJson(readFile(folder / "parts/manifest.json")).at("inputs") == Json::array({name}));

        run({"profile", net, "--device", "cpu", "--runs", "1", "-o", folder / "profile"});
        const Profile profile = loadProfile(folder / "profile", loadModel(net).graph);
        QVERIFY(profile.unmatched.empty());
        saveProfile(profile, folder / "p.csv");
        const std::string csv = readFile(folder / "p.csv");
        QVERIFY(isUtf8(csv) && std::ranges::count(csv, '\n') == 6 && csv.find("\"=") == std::string::npos);

        run({"render", net, "--names", "-o", folder / "p.svg"});
        QXmlStreamReader svg(QByteArray::fromStdString(readFile(folder / "p.svg")));
        while (!svg.atEnd()) QVERIFY(svg.readNext() != QXmlStreamReader::StartElement || svg.name() != u"b");
        QVERIFY2(!svg.hasError(), qPrintable(svg.errorString()));
    }
};

KERF_SUITE(OrdinaryFilesTest);
#include "ordinary_files_test.moc"
