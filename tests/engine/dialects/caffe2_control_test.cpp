#include "engine/api/model_io.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/scope.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Tensor number(double value) { return Tensor::scalar(value); }

std::string outputType(const Model& model, std::string_view hints) {
    return toString(*inferShapes(model.graph, parseShapeHints(hints))->type(model.graph->outputs[0]));
}

/// A loop that runs `body` n times.
std::string repeated(const std::string& body) {
    return fmt::format(R"(i = ConstantFill(n); one = ConstantFill(n) <arg {{ name: "value" f: 1 }}>; go = LT(i, n)
                          = While(go) <{}{}>)",
                       netArgument("loop_net", body + "; i = Add(i, one)"), netArgument("cond_net", "go = LT(i, n)"));
}

std::string inScope(const std::string& body, std::string_view bindings) {
    return netArgument("net", body) + std::string(bindings);
}

}  // namespace

class Caffe2Control : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void stackGivesEachGradientItsForwardWorkspace() {
        Workspace parent({{"outer", number(1)}, {"other", number(9)}});
        WorkspaceStack stack;
        QVERIFY(stack.empty() && !stack.reuseLastForwardWorkspace(parent));
        for (const double step : {10, 20})
            stack.pushForwardWorkspace(parent, {{"x", "outer"}}).set("saved", number(step));
        QCOMPARE(stack.reuseLastForwardWorkspace(parent, {{"more", "other"}})->get("more").item(), 9.0);

        const Workspace::Bindings gradient{{"saved", "other"}, {"x", "other"}, {"dx", "result"}};
        for (const double step : {20, 10}) {
            Workspace& top = *stack.popGradientWorkspace(parent, gradient);
            QCOMPARE(top.get("x").item(), 1.0);
            top.set("dx", top.get("saved"));
            QCOMPARE(parent.get("result").item(), step);
        }
        QVERIFY(stack.empty() && !stack.popGradientWorkspace(parent, gradient));
    }

    void stackReusesItsWorkspaces() {
        Workspace parent({{"outer", number(1)}});
        WorkspaceStack stack;
        for (int run = 0; run < 3; ++run) {
            Workspace& child = stack.pushForwardWorkspace(parent, {{"x", "outer"}});
            QCOMPARE(child.get("x").item(), 1.0);
            child = Workspace({{"x", number(5)}});
            stack.clear();
        }
        QCOMPARE(stack.capacity(), size_t{1});
    }

    void stackChecksItsCallers() {
        Workspace parent;
        Workspace stranger;
        WorkspaceStack stack;
        stack.pushForwardWorkspace(parent, {{"x", "a"}});
        VERIFY_ERROR(stack.pushForwardWorkspace(stranger, {{"x", "a"}}), "another workspace");
        VERIFY_ERROR(stack.pushForwardWorkspace(parent, {{"x", "b"}}), "other blob bindings");
    }

    void branchesSeeAndKeepOuterBlobs() {
        const Model model = openCaffe2(fmt::format("t = Negative(x); y = Copy(x); = If(c) <{}>; t = Sqr(y); out t",
                                                   netArgument("then_net", "u = Add(t, t); y = Add(u, y)")));
        COMPARE_TEXT(listing(*model.graph), "t_0 = Negative(x); y_0 = Copy(x); y_1 = If(c, y_0); t = Sqr(y_1)");
        COMPARE_TEXT(outputType(model, "x,3"), "float32[3]");
        const Model counted =
            openCaffe2(fmt::format("y = Copy(x); y = If(c) <{}{}>; out y", netArgument("then_net", "y = Add(y, y)"),
                                   netArgument("else_net", "")));
        for (const Model& net : {counted, rewritten(counted)}) {
            for (const int taken : {0, 1}) {
                QCOMPARE(runNet(net, {{"x", number(3)}, {"c", Tensor::scalar(taken, DType::Bool)}})[0].item(),
                         taken ? 6.0 : 3.0);
            }
        }
    }

    void aBlobThatNoBranchWritesIsEmpty() {
        const Model model = openCaffe2(fmt::format("= If(c) <{}>; out y", netArgument("then_net", "y = Copy(x)")));
        COMPARE_TEXT(outputType(model, "x,3"), "float32[3]");
        QCOMPARE(runNet(model, {{"x", number(3)}, {"c", Tensor::scalar(0, DType::Bool)}})[0].size(), 0);
    }

    void loopsCarryBlobsThatGrow() {
        const std::string once =
            fmt::format("first = EQ(i, one); = If(first) <{}>", netArgument("then_net", "kept = Copy(y)"));
        const Model model = openCaffe2(fmt::format(
            "y = Copy(x)\n{}\nout y kept", repeated(R"(y, d = Concat(y, x) <arg { name: "axis" i: 0 }>; )" + once)));
        VERIFY_CONTAINS(outputType(model, "x,1,2#n"), "float32[?");
        for (const Model& net : {model, rewritten(model)}) {
            const Tensors results = runNet(net, {{"x", parseTensor("float32[1,2]")}, {"n", number(4)}});
            QCOMPARE(results[0].dims(), (Ints{5, 2}));
            QCOMPARE(results[1].dims(), (Ints{3, 2}));
        }
    }

    void aLoopThatReusesItsWorkspaceStaysFlat() {
        const std::string step =
            inScope("b = Add(b, a)",
                    R"(arg { name: "inner_blobs" strings: ["a", "b"] } arg { name: "outer_blobs_idx" ints: [0, 1] }
                                                            arg { name: "reuse_workspace" i: 1 })");
        std::string body = fmt::format("y, s = Do(x, y, s) <{}>", step);
        std::ranges::replace(body, '\n', ' ');
        Executor executor(
            openCaffe2(fmt::format("in x n; y = Copy(x); s = CreateScope()\n{}\nout y s", repeated(body))).graph);
        const Scope* first = nullptr;
        for (int run = 0; run < 3; ++run) {
            const Tensors results = executor.run(Tensors{number(2), number(50)});
            QCOMPARE(results[0].item(), 102.0);
            const Scope& scope = scopeIn(results[1]);
            QCOMPARE(scope.stack.capacity(), size_t{1});
            QVERIFY(!first || first == &scope);
            first = &scope;
        }
    }

    void aGradientSeesItsForwardBlobs() {
        const std::string forward =
            inScope("h = Tanh(a); b = Negative(h)",
                    R"(arg { name: "inner_blobs" strings: ["a", "b"] } arg { name: "outer_blobs_idx" ints: [0, 1] })");
        const std::string backward = inScope(
            "da = TanhGradient(h, db)",
            R"(arg { name: "inner_blobs" strings: ["db", "da"] } arg { name: "outer_blobs_idx" ints: [0, 1] } is_gradient_op: true)");
        const Model model =
            openCaffe2(fmt::format("s = CreateScope(); y, s = Do(x, s) <{}>; full = HasScope(s); dx, s = Do(y, s) "
                                   "<{}>; left = HasScope(s); out dx full left",
                                   forward, backward));
        COMPARE_TEXT(outputType(model, "x,2"), "float32[2]");
        const Tensors results = runNet(model, {{"x", number(0.5)}});
        VERIFY_CLOSE(results[0], number(-std::tanh(0.5) * (1 - std::pow(std::tanh(0.5), 2))));
        QCOMPARE(results[1].item(), 1.0);
        QCOMPARE(results[2].item(), 0.0);
        VERIFY_ERROR(runNet(openCaffe2(fmt::format("s = CreateScope(); dx, s = Do(y, s) <{}>; out dx", backward)),
                            {{"y", number(1)}}),
                     "no workspace of a forward run");
    }

    void recurrentNetsRunTheirStepNet() {
        const std::string links =
            R"(arg { name: "link_internal" strings: ["prev", "next", "x_t"] } arg { name: "link_external" strings: ["states", "states", "seq"] } )"
            R"(arg { name: "link_offset" ints: [0, 1, 0] } arg { name: "recurrent_states" strings: "states" } )"
            R"(arg { name: "initial_recurrent_state_ids" ints: 1 } arg { name: "alias_src" strings: ["states", "states"] } )"
            R"(arg { name: "alias_dst" strings: ["all", "last"] } arg { name: "alias_offset" ints: [1, -1] })";
        const std::string step = "m = Mul(prev, k); next = Add(m, x_t)";
        for (const std::string& net :
             {netArgument("step_net", step), fmt::format("arg {{ name: \"step_net\" s: '{}' }}", netDefText(step))}) {
            const Model model =
                openCaffe2(fmt::format("seq = Copy(x); k = Copy(h); all, last, scope = RecurrentNetwork(seq, h, k) <{} "
                                       "{}>; y = Copy(all); out y last",
                                       net, links));
            COMPARE_TEXT(outputType(model, "x,steps,1,1#h,1"), "float32[steps,1,1]");
            const Tensors results = runNet(
                rewritten(model), {{"x", parseTensor("float32[3,1,1] 1 2 3")}, {"h", parseTensor("float32[1] 2")}});
            VERIFY_CLOSE(results[0], parseTensor("float32[3,1,1] 5 12 27"));
            VERIFY_CLOSE(results[1], parseTensor("float32[1,1,1] 27"));
        }
    }

    void scopesThatAreGivenEachOtherAreStillFreed() {
        const std::string body =
            inScope("t = Copy(x)",
                    R"(arg { name: "inner_blobs" strings: ["x", "t"] } arg { name: "outer_blobs_idx" ints: [0, 2] })");
        const Model model = openCaffe2(fmt::format(
            "a = CreateScope(); b = CreateScope(); y, a = Do(x, b, a) <{0}>; z, b = Do(y, a, b) <{0}>; out z a", body));
        std::weak_ptr<void> scope;
        {
            const Tensors results = runNet(model, {{"x", number(2)}});
            VERIFY_CLOSE(results[0], number(2));
            scope = results[1].storage();
        }
        QVERIFY(scope.expired());
    }

    void aLoopsGradientIsTheSameOnEveryRun() {
        SKIP_WITHOUT_SHARED();
        const Model model = loadModel(sharedFolder() / "corpus/caffe2/built/while_if_gradient");
        for (const Model& net : {model, rewritten(model)}) {
            Executor executor(net.graph);
            Workspace workspace({{"x", parseTensor("float32[3] 0.3 0.2 -0.1")}});
            for (int run = 0; run < 100; ++run) {
                executor.run(workspace);
                VERIFY_CLOSE(workspace.get("y"), parseTensor("float32[3] 0.07472015 0.19485152 -0.36266315"));
                VERIFY_CLOSE(workspace.get("x_grad"), parseTensor("float32[3] 0.24721105 0.924555 2.972405"));
                VERIFY_CLOSE(workspace.get("w_grad"), parseTensor("float32[3] 0.07416332 0.184911 -0.2972405"));
            }
        }
    }
};

KERF_SUITE(Caffe2Control);
#include "caffe2_control_test.moc"
