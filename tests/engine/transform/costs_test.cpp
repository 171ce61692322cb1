#include "engine/base/text.h"
#include "engine/transform/net_totals.h"
#include "engine/transform/parameters.h"
#include "tests/engine/dialects/caffe2_nets.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// The net with a nested net on its last op. What that reads and does not make is captured.
Model nesting(const Model& model, const std::string& attribute, const Model& nested, size_t arguments = 0) {
    Graph outer = *model.graph;
    Graph inner = *nested.graph;
    inner.captures.assign(inner.inputs.begin() + std::ptrdiff_t(arguments), inner.inputs.end());
    inner.inputs.resize(arguments);
    Node& owner = outer.nodes.back();
    for (const ValueId capture : inner.captures) {
        const ValueId value = outer.findValue(inner.values[capture].source);
        if (std::ranges::count(owner.captures, value) == 0) owner.captures.push_back(value);
    }
    owner.attributes.push_back({attribute, std::make_shared<const Graph>(std::move(inner))});
    Model result = model;
    result.graph = std::make_shared<const Graph>(std::move(outer));
    return result;
}

/// 128 FLOPs and 320 bytes in one branch, and 8 FLOPs and 64 bytes in the other.
Model branching() {
    const Model net = parseNet("input c bool[]; input x float32[1,8]; r = Relu(x); y = If(c); output y");
    return nesting(nesting(net, "then_branch", parseNet("input r; weight w float32[8,8]; t = MatMul(r, w); output t")),
                   "else_branch", parseNet("input r; t = Tanh(r); output t"));
}

/// 128 FLOPs and 320 bytes an iteration.
Model looping(const std::string& head) {
    return nesting(
        parseNet("input x float32[1,8]; " + head + "; y = Loop(n, go, x); output y"), "body",
        parseNet("input i int64[]; input c bool[]; input v; weight w float32[8,8]; t = MatMul(v, w); output c, t"), 3);
}

std::string whole(double amount) { return fmt::format("{:.0f}", amount); }

std::string costOfLastOp(const Model& model, const ShapeHints& hints = {}, const BoundShapeSpec& spec = {}) {
    const Cost cost = inferShapes(model.graph, hints, spec)->nodes.back().cost;
    return formatEstimate(cost.flops, whole) + ", " + formatEstimate(cost.bytes, whole);
}

std::string offloadedShare(const Model& model, const std::string& blocked) {
    const Partition partition = partitionOf(model, planFor("any", blocked));
    return formatShare(Partitioner(partition.shapes).summarize(partition.plan, partition.cut).offloadedFlopsShare);
}

const std::string quantizedLookup =
    "input ids int64[3]; weight table uint8[1000,16]; weight scales float32[1000,2]; "
    "y = com.microsoft.GatherBlockQuantized<block_size=16>(table, ids, scales)";

}  // namespace

class CostsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void countsOnlyTheBytesThatAreRead() {
        const std::string table = "input ids int64[3]; weight table float32[1000,4]; ";
        COMPARE_TEXT(costOfLastOp(parseNet(table + "y = Gather(table, ids)")), "0, " + whole(3 * 8 + 2 * 3 * 4 * 4));
        COMPARE_TEXT(costOfLastOp(parseNet("input x float32[n,4]; s = Shape(x)")), "0, 16");
        COMPARE_TEXT(costOfLastOp(parseNet("weight w float32[8,8]; t = Tanh(w)")), "0, 0");
        QCOMPARE(totalsOf(*inferShapes(parseNet(quantizedLookup).graph)).bytes.value, 3 * (8 + 16 + 2 * 4 + 32 * 4));
        const Model fused = parseNet(
            "input ids int32[5]; input lengths int32[2]; weight table uint8[1000,12]; "
            "y = SparseLengthsSumFused4BitRowwise(table, ids, lengths)",
            Format::Caffe2);
        QCOMPARE(totalsOf(*inferShapes(fused.graph)).bytes.value, 5 * (4 + 12) + 2 * (4 + 16 * 4));
        QCOMPARE(parameterCountOf(*fused.graph), 1000 * 16);
    }

    void countsTheParametersOfPackedWeights() {
        QCOMPARE(parameterCountOf(*parseNet(quantizedLookup).graph), 1000 * 32);
        const Model product = parseNet(
            "input x float32[1,20]; weight b uint8[6,2,8]; weight scales float32[12]; "
            "y = com.microsoft.MatMulNBits<K=20 N=6 block_size=16>(x, b, scales)");
        QCOMPARE(parameterCountOf(*product.graph), 20 * 6);
        const Model tied = parseNet(
            "input ids int64[3]; weight b uint8[6,1,8]; weight shape int64[2] 6 8; weight scales float32[6,1]; "
            "table = Reshape(b, shape); y = com.microsoft.GatherBlockQuantized<block_size=16>(table, ids, scales)");
        QCOMPARE(parameterCountOf(*tied.graph), 6 * 16 + 2);
        QCOMPARE(parameterCountOf(*branching().graph), 64);
    }

    void givesTheLimitsOfABranch() {
        COMPARE_TEXT(costOfLastOp(branching()), "<= 128, <= 320");
        QCOMPARE(totalsOf(*inferShapes(branching().graph)).flops.least, 8 + 8);
        COMPARE_TEXT(offloadedShare(branching(), "If"), "5.9% to 50%");
        COMPARE_TEXT(offloadedShare(branching(), ""), "100%");
    }

    void multipliesALoopByItsIterations() {
        COMPARE_TEXT(costOfLastOp(looping("weight n int64[] 7; weight go bool[] 1")), "896, 2240");
        COMPARE_TEXT(costOfLastOp(looping("weight n int64[] 7; input go bool[]")), "<= 896, <= 2240");
        COMPARE_TEXT(costOfLastOp(looping("input n int64[]; weight go bool[] 1")), ">= 128, >= 320");
        COMPARE_TEXT(costOfLastOp(looping("weight n int64[] 1e18; input go bool[]")), ">= 128, >= 320");
        const Model scan = nesting(parseNet("input x float32[5,8]; y = Scan<num_scan_inputs=1>(x); output y"), "body",
                                   parseNet("input row; t = Tanh(row); output t"), 1);
        COMPARE_TEXT(costOfLastOp(scan), "40, 320");
    }

    void countsInsideCaffe2ControlOps() {
        const ShapeHints hints = parseShapeHints("x,8#c,1,bool");
        const auto holding = [](const std::string& type, std::string_view argument) {
            return openCaffe2("in c x; x = " + type + "(c, x) <" + netArgument(argument, "x = Tanh(x)") + ">; out x");
        };
        COMPARE_TEXT(costOfLastOp(holding("If", "then_net"), hints), "<= 8, <= 64");
        COMPARE_TEXT(costOfLastOp(holding("While", "loop_net"), hints), ">= 8, >= 64");
    }

    void statesTheSizesThatItAssumes() {
        const Model net = parseNet("input x float32[batch,2,height,width]; weight w float32[1,2,1,1]; y = Conv(x, w)");
        const ShapesPtr shapes = inferShapes(net.graph);
        COMPARE_TEXT(formatEstimate(totalsOf(*shapes).flops, whole), "~" + whole(4 * 224 * 224));
        COMPARE_TEXT(describeAssumedSizes(shapes->assumedSizes), "~ assumes batch = 1; height, width = 224");
        COMPARE_TEXT(toString(flopsFormula(*shapes, NodeId(0)).value_or(0)), "4*batch*height*width");
        QCOMPARE(totalsOf(*inferShapes(net.graph, {}, {.maxBatchSize = 8})).flops.value, 8 * 4 * 224 * 224);
        COMPARE_TEXT(costOfLastOp(net, parseShapeHints("x,batch,2,3,3"), {.maxBatchSize = 2}), "72, 224");
        COMPARE_TEXT(costOfLastOp(parseNet("input x float32[1,1,n]; weight w float32[1,1,129]; y = Conv(x, w)")),
                     "unknown, >= ~1028");
    }

    void leavesUnknownOpsUnknown() {
        const Model net = parseNet("input x float32[8]; r = Relu(x); y = Mystery(r); output y");
        COMPARE_TEXT(costOfLastOp(net), "unknown, unknown");
        COMPARE_TEXT(formatEstimate(totalsOf(*inferShapes(net.graph)).flops, whole), ">= 8");
        COMPARE_TEXT(offloadedShare(net, "Mystery"), "unknown");
        const Model loop = nesting(parseNet("input x float32[5,8]; y = Scan<num_scan_inputs=1>(x); output y"), "body",
                                   parseNet("input row; t = Tanh(row); u = Mystery(t); output u"), 1);
        COMPARE_TEXT(costOfLastOp(loop), ">= 8, >= 64");
    }
};

KERF_SUITE(CostsTest);
#include "costs_test.moc"
