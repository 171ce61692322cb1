#include "engine/ir/shapes/shape_inference.h"

#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

std::string typeOf(const Shapes& shapes, std::string_view name) {
    const TensorType* type = shapes.type(shapes.graph->findValue(name));
    return type ? toString(*type) : "unknown";
}

}  // namespace

class ShapeInferenceTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void infers_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("y");
        QTest::newRow("strided convolution")
            << "input x float32[n,3,h,32]; weight w float32[8,3,3,3]; y = Conv<strides=[2 2] pads=[1 1 1 1]>(x, w)"
            << "float32[n,8,(h+1)/2,16]";
        QTest::newRow("shape arithmetic")
            << "input x float32[batch,seq,12]; weight first int64[2] 0 1; weight rest int64[2] -1 4;"
               "s = Shape(x); g = Gather(s, first); c = Concat<axis=0>(g, rest); y = Reshape(x, c)"
            << "float32[batch,seq,3,4]";
        QTest::newRow("product of sizes")
            << "input x float32[a,b]; s = Shape(x); p = ReduceProd(s); y = Reshape(x, p)" << "float32[a*b]";
        QTest::newRow("sizes from data") << "input x float32[6]; input s int64[1]; weight two int64[1] 2; c = "
                                            "Concat<axis=0>(two, s); y = Reshape(x, c)"
                                         << "float32[2,?2]";
        QTest::newRow("unnamed dims differ") << "input x float32[?,?]; y = Transpose(x)" << "float32[x_dim1,x_dim0]";
        QTest::newRow("a name is no sum") << "input a float32[past]; input b float32[past+1]; y = Concat<axis=0>(a, b)"
                                          << "float32[\"past+1\"+past]";
        QTest::newRow("dims of one name differ") << "input a float32[n]; input b float32[n]; y = Concat<axis=0>(a, b)"
                                                 << "float32[n+n_2]";
        QTest::newRow("an op joins one name and not the other")
            << "input a float32[n,s]; input b float32[n,s]; c = Concat<axis=1>(a, b); y = Relu(b)" << "float32[n,s_2]";
        QTest::newRow("a multiple of one does not join the other")
            << "input a float32[n]; input b float32[n]; c = Concat<axis=0>(a, a); d = Mul(c, b); e = Add(d, c);"
               "y = Relu(b)"
            << "float32[n_2]";
        QTest::newRow("a later op joins them")
            << "input a float32[n]; input b float32[n]; y = Concat<axis=0>(a, b); z = Add(a, b)" << "float32[2*n]";
        QTest::newRow("joined within a sum")
            << "input k float32[2,past]; input v float32[past,2]; input q float32[2,s]; t = Transpose(q);"
               "a = Concat<axis=1>(k, q); y = Concat<axis=0>(v, t); m = MatMul(a, y)"
            << "float32[past+s,2]";
        QTest::newRow("the first frame of what may be empty")
            << "input x float32[frames,4]; weight s int64[1] 0; weight e int64[1] 1; y = Slice(x, s, e)"
            << "float32[min(frames,1),4]";
    }
    void infers() {
        QFETCH(QString, net);
        QFETCH(QString, y);
        COMPARE_TEXT(typeOf(*inferShapes(parseNet(net.toStdString()).graph), "y"), y.toStdString());
    }

    void boundsSymbolsByTheSpec() {
        const ShapesPtr shapes =
            inferShapes(parseNet("input x float32[n,t,4]; y = Flatten<axis=2>(x)").graph, {}, {8, 20});
        const Dim rows = shapes->type(shapes->graph->findValue("y"))->shape[0];
        QCOMPARE(rows.bound(), 160);
        QCOMPARE(shapes->dimType(rows), DimType::BatchOfFeatureMaxDefault);
    }

    void worksBackwardsThroughOps() {
        const Model net = parseNet("input x; weight w float32[4,13]; weight b float32[4]; r = Relu(x); y = FC(r, w, b)",
                                   Format::Caffe2);
        const ShapesPtr shapes = inferShapes(net.graph, {}, {128, 0});
        COMPARE_TEXT(typeOf(*shapes, "x"), "float32[batch,13]");
        COMPARE_TEXT(typeOf(*shapes, "y"), "float32[batch,4]");
        QVERIFY(shapes->problems.empty());
    }

    void reportsOnlyTheRootCause() {
        const Model net = parseNet(
            "input x float32[1,4,8,8]; weight w float32[8,3,3,3]; c = Conv(x, w); r = Relu(c); y = Relu(r); z = "
            "Relu(x)");
        const ShapesPtr shapes = inferShapes(net.graph);
        QCOMPARE(shapes->problems.size(), 1);
        VERIFY_CONTAINS(shapes->problems[0].message,
                        "Conv \"c\": weight [8,3,3,3] expects 3 channels, but input [1,4,8,8] has 4");
        QCOMPARE(shapes->nodes[2].problem, 0);
        COMPARE_TEXT(typeOf(*shapes, "z"), "float32[1,4,8,8]");
    }

    void usesAndChecksStoredShapes() {
        Graph graph = *parseNet("input x float32[n,4]; u = Mystery(x); y = Relu(u)").graph;
        graph.values[graph.findValue("u")].declared = TensorType{DType::Float32, {Dim::symbol("n"), 5}};
        graph.values[graph.findValue("y")].declared = TensorType{DType::Float32, {Dim::symbol("n"), 6}};
        const ShapesPtr shapes = inferShapes(std::make_shared<Graph>(graph));
        COMPARE_TEXT(typeOf(*shapes, "y"), "float32[n,5]");
        QCOMPARE(shapes->problems.size(), 2);
        QCOMPARE(shapes->problems[0].kind, Problem::Kind::UnknownOp);
        VERIFY_CONTAINS(shapes->problems[1].message,
                        "the file says that \"y\" is float32[n,6], but it is float32[n,5]");
    }

    void readsHintsAsPeopleTypeThem() {
        COMPARE_TEXT(toString(parseShapeHints(" data, 1, 3 # ids,batch,64, INT64 #sr,long\n")),
                     "data,1,3#ids,batch,64,int64#sr,int64");
        const ShapeHints odd{{"x", {DType::Float32, {Dim::symbol("1"), Dim::symbol("a, b"), Dim::symbol("n + 1", 8)}}}};
        QVERIFY(parseShapeHints(toString(odd)) == odd);
        VERIFY_ERROR(parseShapeHints("data,1,-1"), "write a name");
        VERIFY_ERROR(parseShapeHints("data,1,3x4"), "neither a number nor a name");
        VERIFY_ERROR(parseShapeHints("data,1,flaot32,float33"), "a type comes last");
        VERIFY_ERROR(inferShapes(parseNet("input data; y = Relu(data)").graph, parseShapeHints("dta,1")),
                     "did you mean \"data\"?");
    }
};

KERF_SUITE(ShapeInferenceTest);
#include "shape_inference_test.moc"
