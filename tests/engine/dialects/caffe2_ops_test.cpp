#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/ir/shapes/shape_inference.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// `tensors` are named a, b, c and so on, and the result is y.
Model netOf(const std::string& ops, const std::string& tensors) {
    std::string text;
    char name = 'a';
    for (const std::string& tensor : splitList(tensors, ';')) text += fmt::format("weight {} {}; ", name++, tensor);
    return parseNet(text + ops + "; output y", Format::Caffe2);
}

void addRow(const char* title, const std::string& first, const std::string& second, const std::string& third) {
    QTest::newRow(title) << first << second << third;
}

}  // namespace

/// Caffe2's own turns of meaning. caffe2_values_test compares every op with real Caffe2.
class Caffe2Ops : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void computes_data() {
        QTest::addColumn<std::string>("ops");
        QTest::addColumn<std::string>("tensors");
        QTest::addColumn<std::string>("expected");
        const std::string line = "float32[1,1,1,4] 1 2 3 4";
        addRow("NHWC convolution", "y = Conv<kernel=1 order=NHWC>(a, b)",
               "float32[1,1,2,2] 1 2 3 4; float32[1,1,1,2] 1 10", "float32[1,1,2,1] 21 43");
        addRow("half of a pair is ignored", "y = MaxPool<kernels=[1 2] stride_w=2>(a)", line, "float32[1,1,1,3] 2 3 4");
        addRow("Caffe's pooling rounds up", "y = AveragePool<kernels=[1 3] strides=[1 2] legacy_pad=3>(a)", line,
               "float32[1,1,1,2] 2 3.5");
        addRow("SAME pads the end", "y = MaxPool<kernels=[1 2] legacy_pad=2>(a)", line, "float32[1,1,1,4] 2 3 4 4");
        addRow("FC keeps leading dims", "y = FC<axis=2>(a, b, c)",
               "float32[1,2,1] 1 2; float32[2,1] 3 4; float32[2] 0 1", "float32[1,2,2] 3 5 6 9");
        addRow("legacy broadcast", "y = Mul<broadcast=1 axis=0>(a, b)", "float32[2,2] 1 1 1 1; float32[2] 2 3",
               "float32[2,2] 2 2 3 3");
        addRow("Softmax flattens", "y = Softmax(a)", "float32[1,2,2] 0 0 0 0", "float32[1,2,2] 0.25 0.25 0.25 0.25");
        addRow("LRN gives its divisor", "x, y = LRN<size=3 alpha=3.0 beta=1.0>(a)", "float32[1,3,1,1] 1 2 3",
               "float32[1,3,1,1] 6 15 14");
        addRow("Slice ends at -1", "y = Slice<starts=[1] ends=[-2]>(a)", "float32[4] 1 2 3 4", "float32[2] 2 3");
        addRow("Concat gives sizes", "x, y = Concat<axis=0>(a, b)", "float32[2]; float32[0]", "int32[2] 2 0");
        addRow("Reshape gives the old shape", "x, y = Reshape<shape=[0 -1]>(a)", "float32[2,3,4]", "int64[3] 2 3 4");
        addRow("an integer fill is int64", "y = ConstantFill<shape=[2] value=7>()", "", "int64[2] 7 7");
        addRow("TopK fills up", "x, y = TopK<k=3>(a)", "float32[2] 1 5", "int64[3] 1 0 -1");
        addRow("an ended sequence keeps its state", "y, x = LSTMUnit(a, a, b, c, d)",
               "float32[1,2,1] 2 2; float32[1,2,4] 0 0 0 0 0 0 0 0; int32[2] 1 0; int32[1] 0",
               "float32[1,2,1] 0.380797 2");

        const std::string lookup = "float32[3,2] 0 1 2 3 4 5; int64[3] 2 0 2; int32[3] 2 0 1";
        addRow("an empty segment has a mean of 0", "y = SparseLengthsMean(a, b, c)", lookup,
               "float32[3,2] 2 3 0 0 4 5");
        addRow("fused 8-bit rows",
               "t = FloatToFused8BitRowwiseQuantized(a); y = SparseLengthsSumFused8BitRowwise(t, b, c)", lookup,
               "float32[3,2] 4 6 0 0 4 5");
        addRow("fused 2-bit rows", "t = FloatToFused2BitRowwiseQuantized(a); y = Fused2BitRowwiseQuantizedToFloat(t)",
               "float32[1,4] 1 4 2.9 2.2", "float32[1,4] 1 4 3 2");
        addRow("packing pads", "y = PackSegments(a, b)", "int32[2] 1 2; float32[3] 7 8 9", "float32[2,2] 7 0 8 9");
        addRow("ranges are joined", "y, n = GatherRanges(a, b)", "float32[4] 5 6 7 8; int32[1,2,2] 2 2 0 1",
               "float32[3] 7 8 5");
        addRow("unlisted ids are dropped", "y = SparseToDenseMask<mask=[7 3]>(a, b, c)",
               "int32[2] 3 9; float32[2] 1 2; float32[] -1", "float32[2] -1 1");
        addRow("calibration is clamped",
               "y = PiecewiseLinearTransform<bounds=[0 1 2] slopes=[1 2] intercepts=[0 -1]>(a)", "float32[3] -5 1.5 9",
               "float32[3] 0 2 3");

        const std::string quantize = "q = Int8Quantize<Y_scale=0.5 Y_zero_point=10>(a); ";
        addRow("quantizing saturates", quantize + "y = Int8Relu(q)", "float32[3] -9 1.25 999", "uint8[3] 10 12 255");
        addRow("an Int8 sum rounds halves away", quantize + "y = Int8Sum<Y_scale=2.0 Y_zero_point=5>(q, q)",
               "float32[2] 0.5 -0.5", "uint8[2] 6 4");
        addRow("an Int8 layer", quantize + "z = Int8FC<Y_scale=1.0>(q, q, b); y = Int8Dequantize(z)",
               "float32[1,2] 1 2; int32[1] 8", "float32[1,1] 7");

        addRow("boxes move and are clipped", "y = BBoxTransform(a, b, c)",
               "float32[1,4] 0 0 9 9; float32[1,4] 0.5 0 0 0; float32[1,3] 20 12 1", "float32[1,4] 5 0 11 9");
        addRow("overlapping boxes go", "y, x, k = BoxWithNMSLimit<cls_agnostic_bbox_reg=1>(a, b)",
               "float32[3,2] 0 0.8 0 0.9 0 0.5; float32[3,4] 0 0 9 9 1 1 9 9 20 20 29 29", "float32[2] 0.9 0.5");
        addRow("anchors shift with the stride", "y, s = GenerateProposals<spatial_scale=0.1 min_size=0>(a, b, c, d)",
               "float32[1,1,1,2] 0.2 0.7; float32[1,4,1,2] 0 0 0 0 0 0 0 0; float32[1,3] 50 50 1; float32[1,4] 0 0 4 4",
               "float32[2,5] 0 10 0 14 4 0 0 0 4 4");
        addRow("a broadcast gradient is summed", "x, y = MulGradient(a, a, b)", "float32[2,2] 1 2 3 4; float32[2] 0 0",
               "float32[2] 10 20");
    }
    void computes() {
        QFETCH(std::string, ops);
        QFETCH(std::string, tensors);
        QFETCH(std::string, expected);
        VERIFY_CLOSE(runNet(netOf(ops, tensors))[0], parseTensor(expected));
    }

    void refuses_data() {
        QTest::addColumn<std::string>("ops");
        QTest::addColumn<std::string>("tensors");
        QTest::addColumn<std::string>("cause");
        addRow("features", "y = FC(a, b, c)", "float32[1,3]; float32[2,4]; float32[2]",
               "expects 4 features, but the input [1,3] has 3");
        addRow("order", "y = MaxPool<kernel=1 order=CHWN>(a)", "float32[1,1,1,1]", "neither NCHW nor NHWC");
        addRow("broadcast", "y = Add<broadcast=1 axis=1>(a, b)", "float32[2,3]; float32[2]", "does not match");
        addRow("lengths", "y = LengthsMax(a, b)", "float32[3]; int32[2] 1 1", "add up to 2, not 3");
        addRow("plain bytes", "y = Int8Dequantize(a)", "uint8[2]", "scale and a zero point");
        addRow("rotated boxes", "y = BBoxTransform<rotated=1>(a, a, b)", "float32[1,5]; float32[1,3]", "rotated boxes");
        addRow("shapes only", "y = MaxPoolGradient(a, a, a)", "float32[1,1,1,1]", "cannot run it");
    }
    void refuses() {
        QFETCH(std::string, ops);
        QFETCH(std::string, tensors);
        QFETCH(std::string, cause);
        VERIFY_ERROR(runNet(netOf(ops, tensors)), cause);
    }

    void infersInputsBackwards() {
        const Model model = parseNet(
            R"(input dense; input ids; input lengths; weight w float32[4,13]; weight b float32[4]; weight table float32[9,4]
                                        x = Relu(dense); h = FC(x, w, b); e = SparseLengthsSum(table, ids, lengths); y = Sum(h, e); output y)",
            Format::Caffe2);
        const ShapesPtr shapes = inferShapes(model.graph, {}, {128, 20});
        std::string bounds;
        for (const ValueId input : model.graph->inputs)
            bounds += toString(boundsOf(shapes->type(input)->shape).value());
        COMPARE_TEXT(bounds, "[128,13][2560][128]");
        QCOMPARE(shapes->dimType(shapes->type(model.graph->inputs[1])->shape[0]), DimType::BatchOfFeatureMaxDefault);
    }

    void infersEveryShapeOfATrainingNet() {
        SKIP_WITHOUT_SHARED();
        const ShapesPtr shapes =
            inferShapes(loadModel(sharedFolder() / "corpus/caffe2/built/resnet50_train_1dev").graph);
        QVERIFY(shapes->problems.empty());
        QCOMPARE(std::ranges::count(shapes->slots, noSlot), 0);
    }
};

KERF_SUITE(Caffe2Ops);
#include "caffe2_ops_test.moc"
