#include <QtWidgets>

#include "engine/api/model_io.h"
#include "engine/runtime/npy.h"
#include "tests/support/nets.h"
#include "tests/widgets/user.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/image_input.h"
#include "widgets/document/runs.h"
#include "widgets/inspector/value_grid.h"

using namespace kerf;
using namespace kerf::test;

namespace {

void clickLink(User& user, const QString& text) {
    auto& page = user.find<QTextBrowser>("Inspector");
    QTextCursor found = page.document()->find(text);
    require(!found.isNull(), "the inspector does not say \"{}\"", text.toStdString());
    found.setPosition(found.selectionStart() + 1);
    page.setTextCursor(found);
    QTest::mouseClick(page.viewport(), Qt::LeftButton, {}, page.cursorRect(found).center());
    user.settle();
}

}  // namespace

class InspectorTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void followsLinksToAWeightAndSavesIt() {
        const ScratchFolder scratch;
        User user;
        user.open(sampleNet());
        VERIFY_CONTAINS(user.read("Inspector"), "Caffe2 net of 32 ops");
        user.clickOp("stem/conv");
        VERIFY_CONTAINS(user.read("Inspector"), "float32[1,32,49,20]");
        clickLink(user, "stem/conv_w");
        VERIFY_CONTAINS(user.read("Statistics"), "deviation 0.2");

        const Tensor weight = user.now().graph().values[user.document().selection().value].weight->load();
        user.type("Go to index", "1, 0, 2, 3");
        COMPARE_TEXT(user.read("Elements"), fmt::format("[1,0,2,3] = {}", weight.data<float>()[38]));
        user.willChooseFile(scratch / "w.npy");
        user.click("Save .npy");
        QVERIFY(readNpy(scratch / "w.npy") == weight);
    }

    void saysWhatIsUnknown() {
        const ScratchFolder scratch;
        saveModel(parseNet("input x float32[2]; y = Mystery(x); output y"), scratch / "net.onnx");
        User user;
        user.open(scratch / "net.onnx");
        VERIFY_CONTAINS(user.read("Groups"), "| unknown |");
        user.clickOp("y");
        VERIFY_CONTAINS(user.read("Inspector"), "FLOPs\nunknown");
    }

    void statesTheSizesBehindItsFigures() {
        const ScratchFolder scratch;
        saveModel(parseNet("input x float32[1,1,h,w]; weight k float32[100]; c = Tanh(k); y = Relu(x); output y, c"),
                  scratch / "net.onnx");
        User user;
        user.open(scratch / "net.onnx");
        VERIFY_CONTAINS(user.read("Inspector"), "FLOPs\n~50.2 k");
        VERIFY_CONTAINS(user.read("Inspector"), "Bytes moved\n~401 kB");
        COMPARE_TEXT(user.read("Assumed sizes"), "~ assumes h, w = 224");

        user.click("Set Shapes");
        user.type("Shape of x", "1,1,5,5");
        VERIFY_CONTAINS(user.read("Inspector"), "Bytes moved\n200 B");
        VERIFY_ERROR(user.find("Assumed sizes"), "is showing");
    }

    void findsTheFirstNaN() {
        const ScratchFolder scratch;
        saveModel(parseNet("input x float32[3]; a = Neg(x); b = Sqrt(a); y = Abs(b); output y"), scratch / "net.onnx");
        writeFile(scratch / "x.npy", npyBytes(parseTensor("float32[3] -4 1 -9")));
        User user;
        user.open(scratch / "net.onnx");
        user.willChooseFile(scratch / "x.npy");
        user.command("load input");
        user.click("Run");
        VERIFY_CONTAINS(user.read("Values"), "b | float32[3] | 2 | 3 | 2.5 | 1");
        user.click("First NaN");
        QCOMPARE(user.document().selection().value, user.now().graph().findValue("b"));
        VERIFY_CONTAINS(user.read("Not finite"), "1 NaN");
        VERIFY_CONTAINS(user.read("Elements"), "[1] = ");
    }

    void showsALoopsScopeByIteration() {
        SKIP_WITHOUT_SHARED();
        User user;
        user.open(sharedFolder() / "corpus/caffe2/built/while_if_gradient");
        user.press(QKeySequence("Ctrl+R"));
        user.clickRow("Values", "handle");
        VERIFY_CONTAINS(user.read("Blob of the scope"), "Iteration 0");
        QVERIFY(user.find<QComboBox>("Blob of the scope").findText("Iteration 1", Qt::MatchStartsWith) > 0);
    }

    void reachesTheLastOfAHundredMillion() {
        const Tensor tensor(DType::UInt8, {100'000'000});
        std::fill_n(tensor.data<uint8_t>(), 100, 0);
        std::fill_n(tensor.data<uint8_t>() + tensor.size() - 100, 100, 7);
        ValueGrid grid;
        grid.setTensor(tensor);
        grid.show();
        QTest::keyClick(&grid, Qt::Key_End);
        QCOMPARE(grid.currentText(), "[99999999] = 7");
        grid.resize(grid.width(), grid.height() - 60);
        QCOMPARE(grid.verticalScrollBar()->value(), grid.verticalScrollBar()->maximum());
    }

    void countsAroundWhatIsNotFinite() {
        const Tensor tensor = Tensor::of<double>({1e9, INFINITY, 1e9 + 2, NAN, 1e9 + 2, 1e9});
        const TensorStatistics statistics = statisticsOf(tensor);
        QCOMPARE(statistics.mean, 1e9 + 1);
        QCOMPARE(statistics.deviation, 1.0);
        QCOMPARE(statistics.firstNotFinite, 1);
        QCOMPARE(Ints({statistics.finite, statistics.nans, statistics.infinities}), Ints({4, 1, 1}));
        QCOMPARE(histogramOf(tensor, statistics.lowest, statistics.highest, 3), Ints({2, 0, 2}));
    }

    void turnsAnImageIntoAnInput() {
        QImage image(2, 1, QImage::Format_RGB32);
        image.setPixel(0, 0, qRgb(255, 0, 51));
        image.setPixel(1, 0, qRgb(0, 255, 102));
        VERIFY_CLOSE(tensorFromImage(toImage(image), {DType::Float32, {Dim::symbol("n"), 3, 1, 2}}, {}),
                     parseTensor("float32[1,3,1,2] 1 0 0 1 0.2 0.4"));
        VERIFY_CLOSE(tensorFromImage(toImage(image), {DType::UInt8, {1, Dim::symbol("h"), Dim::symbol("w"), 3}},
                                     {.blueFirst = true}),
                     parseTensor("uint8[1,1,2,3] 51 0 255 102 255 0"));
        VERIFY_ERROR(tensorFromImage(toImage(image), {DType::Float32, {1, 8}}, {}), "float32[1,8]");
    }
};

KERF_SUITE(InspectorTest);
#include "inspector_test.moc"
