#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/patterns/activation.h"
#include "engine/ir/patterns/affine.h"
#include "engine/ir/patterns/attention.h"
#include "engine/ir/patterns/movement.h"
#include "engine/ir/patterns/normalization.h"
#include "engine/ir/patterns/step_reach.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// A net as instructions. It has an input x with a dynamic batch, some numbers, and the output y.
struct Lowered {
    GraphPtr graph;
    Program program;
    std::vector<SlotId> slots;
    std::vector<InstructionId> instructions;

    explicit Lowered(const std::string& ops) {
        std::string text = "input x float32[n,2,4,4]; input z float32[n,2,4,4];";
        for (const char* number : {"zero float32[] 0", "half float32[] 0.5", "one float32[] 1", "two float32[] 2",
                                   "three float32[] 3", "six float32[] 6", "root2 float32[] 1.4142135"})
            text += fmt::format("weight {};", number);
        graph = parseNet(text + ops + "; output y").graph;
        Builder builder(program, Builder::Mode::Inferring);
        LoweringContext context{builder};
        GraphLowering lowering(context, *graph);
        for (const ValueId input : graph->inputs) lowering.bind(input, builder.input(*graph->values[input].declared));
        for (size_t node = 0; node < graph->nodes.size(); ++node) lowering.lower(NodeId(node));
        for (size_t value = 0; value < graph->values.size(); ++value)
            slots.push_back(lowering.find(ValueId(value)).slot());
        for (size_t id = 0; id < program.instructions.size(); ++id) instructions.push_back(InstructionId(id));
    }

    SlotId slot(std::string_view name) const { return slots[graph->findValue(name)]; }
    InstructionId producer(std::string_view name) const { return program.slots[slot(name)].producer; }
    std::string name(SlotId slot) const {
        return slot == noSlot ? "none" : graph->values[std::ranges::find(slots, slot) - slots.begin()].name;
    }
};

void addColumns() {
    QTest::addColumn<std::string>("ops");
    QTest::addColumn<std::string>("expected");
}

/// An empty `expected` means that nothing matches.
void row(const char* name, const std::string& ops, const std::string& expected = "") {
    QTest::newRow(name) << ops << expected;
}

template <class Describe>
void checkRow(const Describe& describe) {
    QFETCH(std::string, ops);
    QFETCH(std::string, expected);
    COMPARE_TEXT(describe(Lowered(ops)), expected);
}

}  // namespace

class PatternsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void indexesUsesAndDefinitions() {
        const Lowered net("a = Relu(x); b = Mul(a, a); c = Neg(b); d = Add(b, c); e = Abs(d); y = Exp(e)");
        const std::vector part{net.producer("b"), net.producer("c"), net.producer("d"), net.producer("e")};
        const UseDef index(net.program, part, std::array{net.slot("d"), net.slot("e")});
        QCOMPARE(index.soleReader(net.slot("a")), net.producer("b"));
        QCOMPARE(index.privateProducer(net.slot("a")), noInstruction);
        QCOMPARE(index.privateProducer(net.slot("c")), net.producer("c"));
        QVERIFY(std::ranges::equal(index.readers(net.slot("b")), std::span(part).subspan(1, 2)));
        QCOMPARE(index.soleReader(net.slot("b")), noInstruction);
        QCOMPARE(index.soleReader(net.slot("d")), noInstruction);
        QVERIFY(index.isPrivateTo(net.slot("b"), part));
        QVERIFY(!index.isPrivateTo(net.slot("b"), std::span(part).first(2)));
        QVERIFY(!index.isPrivateTo(net.slot("d"), part));
        QVERIFY(index.readers(net.slot("y")).empty());
    }

    void matchesActivations_data() {
        addColumns();
        const std::string erf = "d = Div(x, root2); e = Erf(d); g = Add(one, e);";
        row("Gelu", erf + "m = Mul(x, g); y = Mul(m, half)", "Gelu of x, slope 1, factor 1, 5 ops");
        row("Gelu that halves x first", erf + "m = Div(x, two); y = Mul(g, m)", "Gelu of x, slope 1, factor 1, 5 ops");
        row("Gelu yet to be halved", erf + "y = Mul(x, g)", "Gelu of x, slope 1, factor 2, 4 ops");
        row("erf with another slope", "d = Div(x, two); e = Erf(d); g = Add(e, one); y = Mul(x, g)");
        row("erf with another offset", "d = Div(x, root2); e = Erf(d); g = Add(e, two); y = Mul(x, g)");
        const auto tanh = [](const char* cubic) {
            return fmt::format(
                "weight a float32[] {}; weight k float32[] 0.7978846; p = Pow(x, three); c = Mul(a, p); s = Add(x, c);"
                "u = Mul(s, k); t = Tanh(u); g = Add(t, one); h = Mul(half, x); y = Mul(h, g)",
                cubic);
        };
        row("Gelu by tanh", tanh("0.044715"), "GeluTanh of x, slope 1, factor 1, 8 ops");
        row("tanh of another cubic", tanh("0.0447"));
        row("HardSwish", "y = HardSwish(x)", "HardSwish of x, slope 1, factor 1, 5 ops");
        const std::string relu6 = "s = Add(x, three); g = Clip(s, zero, six);";
        row("HardSwish by Relu6", relu6 + "h = Div(g, six); y = Mul(h, x)", "HardSwish of x, slope 1, factor 1, 5 ops");
        row("HardSwish yet to be divided", relu6 + "y = Mul(x, g)", "HardSwish of x, slope 1, factor 6, 4 ops");
        row("HardSigmoid's own slope", "g = HardSigmoid(x); y = Mul(x, g)");
        row("a clip from 1", "s = Add(x, three); g = Clip(s, one, six); y = Mul(x, g)");
        row("Swish", "g = Sigmoid(x); y = Mul(g, x)", "Swish of x, slope 1, factor 1, 2 ops");
        row("Swish with a slope", "m = Div(x, two); g = Sigmoid(m); y = Mul(x, g)",
            "Swish of x, slope 0.5, factor 1, 3 ops");
        row("Swish of a product", "m = Mul(x, two); g = Sigmoid(m); y = Mul(m, g)",
            "Swish of m, slope 1, factor 1, 2 ops");
        row("a gate on another tensor", "g = Sigmoid(z); y = Mul(x, g)");
        row("a division by the gate", "g = Sigmoid(x); y = Div(x, g)");
        row("a number that broadcasts x",
            "weight k float32[2,1,1,1,1] 1 1; g = Sigmoid(x); m = Mul(x, g); y = Mul(m, k)");
    }
    void matchesActivations() {
        checkRow([](const Lowered& net) {
            const std::optional<ActivationMatch> match = matchActivation(net.program, net.slot("y"));
            if (!match) return std::string();
            return fmt::format("{} of {}, slope {}, factor {}, {} ops",
                               std::array{"Gelu", "GeluTanh", "HardSwish", "Swish"}[size_t(match->kind)],
                               net.name(match->input), match->slope, match->factor, match->instructions.size());
        });
    }

    void matchesNormalizations_data() {
        addColumns();
        const auto root = [](const char* meanAxes, const char* square, const char* varianceAxes) {
            return fmt::format(
                "m = ReduceMean<axes=[{}]>(x); d = Sub(x, m); p = {}; v = ReduceMean<axes=[{}]>(p); s = Add(half, v);"
                "r = Sqrt(s);",
                meanAxes, square, varianceAxes);
        };
        row("LayerNorm", root("-1", "Pow(d, two)", "-1") + "y = Div(d, r)", "LayerNorm of x from axis 3, 0.5, 7 ops");
        row("two axes, by the reciprocal", root("2 3", "Mul(d, d)", "2 3") + "i = Reciprocal(r); y = Mul(i, d)",
            "LayerNorm of x from axis 2, 0.5, 8 ops");
        row("RMSNorm", root("-1", "Mul(x, x)", "-1") + "y = Div(x, r)", "RMSNorm of x from axis 3, 0.5, 5 ops");
        row("a mean over other axes stays outside", root("2 3", "Mul(d, d)", "3") + "y = Div(d, r)",
            "RMSNorm of d from axis 3, 0.5, 5 ops");
        row("not the last axes", root("1", "Mul(d, d)", "1") + "y = Div(d, r)");
        row("a cube", root("-1", "Pow(d, three)", "-1") + "y = Div(d, r)");
        row("another tensor is divided", root("-1", "Mul(d, d)", "-1") + "y = Div(x, r)");
        row("twice the reciprocal", root("-1", "Mul(d, d)", "-1") + "i = Div(two, r); y = Mul(d, i)");
    }
    void matchesNormalizations() {
        checkRow([](const Lowered& net) {
            const std::optional<NormalizationMatch> match = matchNormalization(net.program, net.slot("y"));
            if (!match) return std::string();
            return fmt::format("{} of {} from axis {}, {}, {} ops", match->op.centered ? "LayerNorm" : "RMSNorm",
                               net.name(match->input), match->op.axis, match->op.epsilon, match->instructions.size());
        });
    }

    void matchesScalesAndShifts_data() {
        addColumns();
        row("a factor for each channel", "weight k float32[2,1,1] 3 5; y = Mul(k, x)", "axis 1: 3 5, 0 0, rounds 1");
        row("a power of two", "y = Div(x, two)", "axis -1: 0.5, 0, rounds 0");
        row("x less a number", "y = Sub(x, three)", "axis -1: 1, -3, rounds 1");
        row("a number less x", "y = Sub(three, x)", "axis -1: -1, 3, rounds 1");
        row("a number over x", "y = Div(two, x)");
        row("a division by 0", "y = Div(x, zero)");
        row("two axes", "weight k float32[4,4]; y = Mul(x, k)");
        row("no constant", "y = Mul(x, z)");
        row("a mask", "weight k float32[4] 0 0 -1e9 -1e9; y = Add(x, k)");
        row("a huge factor", "weight k float32[] 1e12; y = Mul(x, k)");
    }
    void matchesScalesAndShifts() {
        checkRow([](const Lowered& net) {
            const std::optional<AffineMatch> match = matchAffine(net.program, *net.program.producer(net.slot("y")));
            if (!match) return std::string();
            return fmt::format("axis {}: {}, {}, rounds {}", match->map.axis, fmt::join(match->map.factor, " "),
                               fmt::join(match->map.shift, " "), match->map.roundings);
        });
    }

    void matchesPadding_data() {
        addColumns();
        const auto padded = [](const char* amounts, const char* pad) {
            return fmt::format(
                "weight a int64[8] {}; p = {}; weight w float32[2,2,3,3]; y = Conv<pads=[1 0 0 0]>(p, w)", amounts,
                pad);
        };
        row("zeros", padded("0 0 1 2 0 0 3 4", "Pad(x, a)"), "2 2 3 4 with 0");
        row("another number", padded("0 0 1 0 0 0 0 0", "Pad(x, a, six)"), "2 0 0 0 with 6");
        row("a reflection", padded("0 0 1 1 0 0 1 1", "Pad<mode=reflect>(x, a)"));
        row("a crop", padded("0 0 -1 0 0 0 0 0", "Pad(x, a)"));
        row("the batch", padded("1 0 0 0 0 0 0 0", "Pad(x, a)"));
    }
    void matchesPadding() {
        checkRow([](const Lowered& net) {
            const std::optional<PaddingMatch> match =
                matchPadding(net.program, *net.program.producer(net.slot("p")),
                             net.program.producer(net.slot("y"))->op.as<Conv>()->window);
            return match ? fmt::format("{} with {}", fmt::join(match->pads, " "), match->fill) : "";
        });
    }

    void matchesAttention_data() {
        addColumns();
        const std::string mix = "p = Softmax(s); y = MatMul(p, x)";
        row("bare", "s = MatMul(x, z);" + mix, "x z x, scale 1, mask none, 3 ops");
        row("scaled and masked", "input k float32[4]; s0 = MatMul(x, z); d = Div(s0, two); s = Add(k, d);" + mix,
            "x z x, scale 0.5, mask k, 5 ops");
        row("scaled queries and keys", "a = Mul(three, x); b = Div(z, two); s = MatMul(a, b);" + mix,
            "x z x, scale 1.5, mask none, 5 ops");
        row("one scaled tensor as both", "a = Mul(x, three); s = MatMul(a, a);" + mix,
            "x x x, scale 9, mask none, 4 ops");
        row("scaled keys that others read", "a = Mul(z, three); s = MatMul(x, a); p = Softmax(s); y = MatMul(p, a)",
            "x a a, scale 1, mask none, 3 ops");
        row("weights that others read", "s = MatMul(x, z); p = Softmax(s); m = MatMul(p, x); y = Add(m, p)");
        row("another axis", "s = MatMul(x, z); p = Softmax<axis=2>(s); y = MatMul(p, x)");
        row("weights on the right", "s = MatMul(x, z); p = Softmax(s); y = MatMul(x, p)");
    }
    void matchesAttention() {
        checkRow([](const Lowered& net) {
            const UseDef index(net.program, net.instructions, std::array{net.slot("y")});
            for (const InstructionId id : net.instructions) {
                const auto match = matchAttention(index, id, [](InstructionId) { return true; });
                if (!match) continue;
                return fmt::format("{} {} {}, scale {}, mask {}, {} ops", net.name(match->queries.slot),
                                   net.name(match->keys.slot), net.name(match->values.slot), match->scale,
                                   net.name(match->mask), match->instructions.size());
            }
            return std::string();
        });
    }

    void findsStepsInNodesAndInstructionsAlike_data() {
        addColumns();
        row("none", "y = Exp(x)", "None None");
        row("Floor", "e = Exp(x); y = Floor(e)", "Direct Direct");
        row("a comparison", "y = Greater(x, z)", "Direct Direct");
        row("a Cast to integers", "y = Cast<to=6>(x)", "Direct Direct");
        row("a Cast to float16", "y = Cast<to=10>(x)", "None None");
        row("past a layer", "m = MatMul(x, z); y = Round(m)", "PastLayer PastLayer");
    }
    void findsStepsInNodesAndInstructionsAlike() {
        checkRow([](const Lowered& net) {
            const auto typeOf = [&](ValueId value) { return &net.program.type(net.slots[value]); };
            const StepReach ofValue = StepFinder().reachIn(*net.graph, StepReach::None, typeOf)[net.graph->inputs[0]];
            const StepReach ofSlot = stepReachOfSlots(net.program, net.instructions)[net.slot("x")];
            constexpr std::array names{"None", "PastLayer", "Direct"};
            return fmt::format("{} {}", names[size_t(ofValue)], names[size_t(ofSlot)]);
        });
    }
};

KERF_SUITE(PatternsTest);
#include "patterns_test.moc"
