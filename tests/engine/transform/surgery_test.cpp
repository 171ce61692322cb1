#include "engine/transform/surgery.h"

#include "engine/api/model_io.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Model chain(Format format = Format::Onnx) {
    return parseNet(
        "input x float32[2,4]; weight w float32[4,3]; a = Relu(x); b = MatMul(a, w); c = LeakyRelu<alpha=0.5>(b); y = "
        "Tanh(c); output y",
        format);
}

ValueId value(const Model& model, std::string_view name) { return model.graph->findValue(name); }

std::string interfaceOf(const Model& model) {
    const ShapesPtr shapes = inferShapes(model.graph);
    std::string text = shapes->problems.empty() ? "" : shapes->problems[0].message;
    for (const auto* values : {&model.graph->inputs, &model.graph->outputs}) {
        for (const ValueId id : *values)
            text += fmt::format("{}{} ", model.graph->values[id].source, shapes->type(id)->shape);
    }
    return text;
}

}  // namespace

class SurgeryTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void partsRunAloneAndAddUpToTheNet() {
        for (const Format format : {Format::Onnx, Format::Caffe2}) {
            const Model model = chain(format);
            const ShapesPtr shapes = inferShapes(model.graph);
            const std::array middle{value(model, "b")};
            const Model head = savedAndLoaded(extractBetween(model, *shapes, {}, middle));
            const Model tail = savedAndLoaded(extractBetween(model, *shapes, middle, {}));
            COMPARE_TEXT(interfaceOf(tail), "b[2,3] y[2,3] ");
            const NamedTensors inputs{{"x", parseTensor("float32[2,4]")}};
            VERIFY_CLOSE(runNet(tail, {{"b", runNet(head, inputs)[0]}})[0], runNet(model, inputs)[0]);
            VERIFY_ERROR(extractBetween(model, *shapes, std::array{value(model, "c")}, middle),
                         "\"c\" cannot be an input");
        }
    }

    void aSelectionBringsItsConstants() {
        const Model model = parseNet(
            "input x float32[4]; weight w float32[4]; k = Exp(w); a = Relu(x); b = Mul(a, k); y = Tanh(b); output y");
        const Model part = extractOps(model, *inferShapes(model.graph), std::array{NodeId(2)});
        COMPARE_TEXT(opTypes(*part.graph), "Exp Mul");
        COMPARE_TEXT(interfaceOf(savedAndLoaded(part)), "a[4] b[4] ");
    }

    void marksAnEarlierVersionOfABlob() {
        const Model model = parseNet("input x float32[2]; y = Relu(x); y = Tanh(y); output y", Format::Caffe2);
        const Model marked =
            savedAndLoaded(markOutput(model, *inferShapes(model.graph), model.graph->nodes[0].outputs[0]));
        const Tensors results = runNet(marked, {{"x", parseTensor("float32[2] -1 2")}});
        VERIFY_CLOSE(results[0], parseTensor("float32[2] 0 0.9640276"));
        VERIFY_CLOSE(results[1], parseTensor("float32[2] 0 2"));
        VERIFY_ERROR(unmarkOutput(model, model.graph->outputs[0]), "only output");
    }

    void renamesInsideNestedNets() {
        Model model = parseNet("input x float32[2]; input c bool[]; y = If(c); output y");
        model = withNestedNet(model, "y", "then_branch", "input x; a = Exp(x); output a");
        model = withNestedNet(model, "y", "else_branch", "input x; b = Abs(x); output b");
        COMPARE_TEXT(interfaceOf(savedAndLoaded(renameTensor(model, value(model, "x"), "image"))),
                     "image[2] c[] y[2] ");
        VERIFY_ERROR(renameTensor(model, value(model, "x"), "a"), "already has a tensor \"a\"");
    }

    void attributesKeepTheirKind() {
        const Model model = setAttribute(chain(), NodeId(2), "alpha", " 2 ");
        QCOMPARE(*model.graph->nodes[2].attribute("alpha")->as<float>(), 2.0F);
        VERIFY_ERROR(setAttribute(model, NodeId(2), "alpha", "1, 2"), "one value");
        VERIFY_ERROR(setAttribute(model, NodeId(2), "alpha", "steep"), "takes numbers");
        QVERIFY(!removeAttribute(model, NodeId(2), "alpha").graph->nodes[2].attribute("alpha"));
    }

    void storedShapesFollow() {
        Model model = parseNet("input x float32[1,1,8,8]; p = MaxPool<kernel_shape=[2 2]>(x); y = Relu(p); output y");
        model = savedAndLoaded(markOutput(model, *inferShapes(model.graph), value(model, "p")));
        model = savedAndLoaded(setAttribute(model, NodeId(0), "strides", "[2, 2]"));
        COMPARE_TEXT(interfaceOf(model), "x[1,1,8,8] y[1,1,4,4] p[1,1,4,4] ");
        model = savedAndLoaded(setInputShapes(model, parseShapeHints("x,n,1,4,4")));
        COMPARE_TEXT(interfaceOf(model), "x[n,1,4,4] y[n,1,2,2] p[n,1,2,2] ");
        VERIFY_ERROR(setInputShapes(model, parseShapeHints("p,1")), "not an input");
    }

    void bypassKeepsTheOutputsName() {
        for (const Format format : {Format::Onnx, Format::Caffe2}) {
            const Model model = savedAndLoaded(bypassOp(bypassOp(chain(format), NodeId(3)), NodeId(1)));
            COMPARE_TEXT(opTypes(*model.graph), "Relu LeakyRelu");
            COMPARE_TEXT(interfaceOf(model), "x[2,4] y[2,4] ");
        }
    }

    void theCommandEditsAndExtracts() {
        const ScratchFolder folder;
        saveModel(chain(), folder / "in.onnx");
        const auto extract = [&](std::vector<std::string> options) {
            options.insert(options.begin(), {"extract", folder / "in.onnx", "-o", folder / "out.onnx"});
            return runKerf(options);
        };
        QCOMPARE(
            extract({"--from", "a", "--to", "c", "--shapes", "x,5,4", "--set", "c.alpha=0.1", "--rename", "c=scores"})
                .exitCode,
            0);
        COMPARE_TEXT(interfaceOf(loadModel(folder / "out.onnx")), "a[5,4] scores[5,3] ");
        VERIFY_CONTAINS(extract({"--to", "nowhere"}).errors, "no tensor \"nowhere\"");
    }
};

KERF_SUITE(SurgeryTest);
#include "surgery_test.moc"
