#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/transform/converter.h"
#include "engine/transform/verify.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Conversion convertToOnnx(const Model& model, const ShapeHints& shapes = {}) {
    return conversionTargetOf(model, "net.onnx")->find<Converter>()->convert(model, shapes, {});
}

}  // namespace

class ConvertTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void converts_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("ops");  // Empty where the exact ops do not matter.
        const QString image = "input x float32[n,4,6,6]; weight b float32[4]; weight v float32[4] 1 2 3 4; ";
        QTest::newRow("a classifier")
            << image +
                   "weight w float32[4,4,3,3]; weight f float32[4,4]; c = Conv<kernel=3 pad=1>(x, w, b);"
                   "c = SpatialBN<is_test=1>(c, b, b, b, v); c = Relu(c); p = AveragePool<global_pooling=1>(c); d = "
                   "FC(p, f, b); y = Softmax(d)"
            << "Conv BatchNormalization Relu GlobalAveragePool Reshape Gemm Softmax";
        QTest::newRow("channels last")
            << "input x float32[n,6,6,4]; weight w float32[4,3,3,4]; weight b float32[4];"
               "c = Conv<kernel=3 order=NHWC>(x, w, b); c = Relu(c); y = MaxPool<kernel=2 order=NHWC>(c)"
            << "Transpose Conv Relu MaxPool Transpose";
        QTest::newRow("Caffe's pooling") << image + "y = AveragePool<kernel=3 stride=2 legacy_pad=3>(x)"
                                         << "AveragePool";
        QTest::newRow("rounding up at any size")
            << "input x float32[n,2,h,w]; y = MaxPool<kernel=3 stride=2 legacy_pad=3>(x)" << "MaxPool";
        QTest::newRow("transposed convolution")
            << image + "weight w float32[4,4,3,3]; y = ConvTranspose<kernel=3 stride=2 adj=1 pad=1>(x, w, b)"
            << "ConvTranspose";
        QTest::newRow("activations")
            << image + "a = LeakyRelu<alpha=0.2>(x); a = Elu(a); a = Clip<min=-0.1>(a); y = PRelu(a, b)"
            << "LeakyRelu Elu Clip PRelu";
        QTest::newRow("LayerNorm") << "input x float32[n,4]; weight b float32[4]; y, m, s = LayerNorm(x, b, b)"
                                   << "LayerNormalization";
        QTest::newRow("Split") << image + "a, c = Split(x); y = Mul(a, c)" << "Split Mul";
        QTest::newRow("Gelu") << image + "a = Gelu(x); y = Gelu<fast_gelu=1>(a)" << "";
        QTest::newRow("dynamic sizes") << image + "t = Tile<axis=0 tiles=2>(x); s = Shape(t); y = Cast<to=1>(s)" << "";
        QTest::newRow("images")
            << image +
                   "a = ResizeNearest<height_scale=2.0 width_scale=2.0>(x); a = PadImage<pad=1 mode=reflect>(a);"
                   "a = ChannelShuffle<group=2>(a); y = GroupNorm<group=2>(a, b, b)"
            << "";
        QTest::newRow("embeddings") << "input ids int64[9]; input lengths int32[4]; weight t float32[5,3]; y = "
                                       "SparseLengthsSum(t, ids, lengths)"
                                    << "";
        QTest::newRow("an output named as the input") << "input y float32[3]; y = Relu(y)" << "Relu";
    }

    void converts() {
        QFETCH(QString, net);
        QFETCH(QString, ops);
        const Model model = parseNet(net.toStdString() + "; output y", Format::Caffe2);
        const Model converted = savedAndLoaded(convertToOnnx(model).model);
        QVERIFY(converted.dialect == dialectFor(Format::Onnx));
        if (!ops.isEmpty()) COMPARE_TEXT(opTypes(*converted.graph), ops.toStdString());
        COMPARE_TEXT(mismatchOf(model, converted), "");
    }

    void keepsTheBatchOfAnExampleDynamic() {
        const Model model = loadModel(sourceFolder() / "resources/samples/keyword_spotter");
        const Model converted = convertToOnnx(model).model;
        COMPARE_TEXT(toString(converted.graph->values[converted.graph->inputs[0]].declared->shape[0]), "batch");
        const Verification verification = verifyNets(model, converted);
        QVERIFY(verification.outcome == Verification::Outcome::Passed);
        QCOMPARE(verification.runs, 2);
    }

    void namesEachOpThatHasNoOnnxForm() {
        const Model model =
            parseNet("input x float32[2,2]; a, m = Dropout(x); y = Mystery(a); output y", Format::Caffe2);
        VERIFY_ERROR(convertToOnnx(model), "Dropout \"a\": it draws random numbers");
        VERIFY_ERROR(convertToOnnx(model), "Mystery \"y\"");
        VERIFY_ERROR(convertToOnnx(parseNet("input x; y = Relu(x); output y", Format::Caffe2)), "shape of \"x\"");
    }

    void convertsControlFlow() {
        SKIP_WITHOUT_SHARED();
        for (const char* name :
             {"corpus/caffe2/built/while_if", "corpus/caffe2/built/lstm_recurrent", "traps/caffe2-if-captures-blobs"}) {
            const Model model = loadModel(sharedFolder() / name);
            const ShapeHints shapes =
                parseShapeHints(splitList(readTextFile(sharedFolder() / name / "inputs.txt"), '\n')[0]);
            const Model converted = savedAndLoaded(convertToOnnx(model, shapes).model);
            QVERIFY(verifyNets(model, converted, {.shapes = shapes}).outcome == Verification::Outcome::Passed);
        }
    }
};

KERF_SUITE(ConvertTest);
#include "convert_test.moc"
