#include "engine/transform/passes/affine.h"

#include <cmath>
#include <ranges>

#include "engine/ir/lowering/compose.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf::passes {
namespace {

struct Term {
    Fn fn;
    SlotId constant = noSlot;
    bool constantComesFirst = false;
    int axis = Affine::noAxis;
};

/// Huge constants are masks or rounding tricks, which hold only in the order in which they were written.
bool isModerate(const Affine& map) {
    const auto isFactor = [](double value) { return std::abs(value) < 1e20; };
    const auto isShift = [](double value) { return std::abs(value) < 1e5; };
    return std::ranges::all_of(map.factor, isFactor) && std::ranges::all_of(map.shift, isShift);
}

bool isPowerOfTwo(double value) {
    int exponent = 0;
    return std::abs(std::frexp(value, &exponent)) == 0.5;
}

std::optional<Affine> mapOf(const GraphAnalysis& net, const Term& term) {
    if (term.fn == Fn::Neg) return Affine{.factor = {-1}};
    const std::optional<Tensor> tensor = net.small(term.constant);
    if (!tensor || tensor->size() == 0) return std::nullopt;
    std::vector<double> values = tensor->toDoubles();
    const auto all = [&](double value) { return std::vector(values.size(), value); };
    if (term.fn == Fn::Div) std::ranges::transform(values, values.begin(), [](double value) { return 1 / value; });
    if (term.fn == Fn::Mul || term.fn == Fn::Div) {
        const int roundings = std::ranges::all_of(values, isPowerOfTwo) ? 0 : term.fn == Fn::Div ? 2 : 1;
        return Affine{term.axis, values, all(0), roundings};
    }
    if (term.fn == Fn::Sub && term.constantComesFirst) return Affine{term.axis, all(-1), values, 1};
    if (term.fn == Fn::Sub) std::ranges::transform(values, values.begin(), std::negate());
    return Affine{term.axis, all(1), values, 1};
}

/// Adds the step's term and gives the slot that it works on, or noSlot. `axes` tells where each axis ends up.
SlotId addTerm(const Program& program, const Instruction& step, const Ints& axes, std::vector<Term>& terms) {
    const Fn fn = step.op.as<Elementwise>()->fn;
    if (fn == Fn::Neg) {
        terms.push_back({fn});
        return step.inputs[0];
    }
    if (fn != Fn::Add && fn != Fn::Sub && fn != Fn::Mul && fn != Fn::Div) return noSlot;
    const bool constantComesFirst = program.slots[step.inputs[0]].isSmallConstant;
    const SlotId constant = step.inputs[constantComesFirst ? 0 : 1];
    const SlotId data = step.inputs[constantComesFirst ? 1 : 0];
    if (!program.slots[constant].isSmallConstant || (fn == Fn::Div && constantComesFirst)) return noSlot;
    const std::optional<int> axis = varyingAxis(program.type(constant).shape, int(axes.size()));
    if (!axis || program.type(data) != program.type(step.outputs[0])) return noSlot;
    terms.push_back({fn, constant, constantComesFirst, *axis == Affine::noAxis ? *axis : int(axes[*axis])});
    return data;
}

}  // namespace

bool Affine::scales() const {
    return std::ranges::any_of(factor, [](double value) { return value != 1; });
}

bool Affine::shifts() const {
    return std::ranges::any_of(shift, [](double value) { return value != 0; });
}

std::optional<Affine> Affine::then(const Affine& next) const {
    if (axis != noAxis && next.axis != noAxis && axis != next.axis) return std::nullopt;
    Affine both{std::max(axis, next.axis), {}, {}, roundings + next.roundings};
    for (size_t i = 0; i < std::max(factor.size(), next.factor.size()); ++i) {
        both.factor.push_back(factorAt(i) * next.factorAt(i));
        both.shift.push_back(shiftAt(i) * next.factorAt(i) + next.shiftAt(i));
    }
    return isModerate(both) ? std::optional(both) : std::nullopt;
}

std::optional<int> varyingAxis(const Shape& shape, int rank) {
    int axis = Affine::noAxis;
    for (int i = 0; i < int(shape.size()); ++i) {
        if (shape[i] == 1) continue;
        if (axis != Affine::noAxis) return std::nullopt;
        axis = i + rank - int(shape.size());
    }
    return axis;
}

std::optional<AffineOp> affineOpOf(const GraphAnalysis& net, NodeId node) {
    if (!net.isRewritable(node)) return std::nullopt;
    const OpKind kind = net.graph().nodes[node].row->kind;
    const TensorType& type = *net.type(net.output(node));
    if ((kind != OpKind::Math && kind != OpKind::Normalization) || !isFloat(type.dtype) || elementBits(type.dtype) < 16)
        return std::nullopt;

    std::vector<Term> terms;
    Ints axes = axisRange(0, type.rank());
    SlotId slot = net.slot(net.output(node));
    while (const Instruction* step = net.stepMaking(node, slot)) {
        if (const auto* transpose = step->op.as<Transpose>()) {
            const Ints after = axes;
            for (size_t axis = 0; axis < after.size(); ++axis) axes[transpose->perm[axis]] = after[axis];
            slot = step->inputs[0];
        } else if (step->op.is<Cast>() && kind == OpKind::Normalization) {
            slot = step->inputs[0];  // It works in a wider type.
        } else {
            slot = step->op.is<Elementwise>() ? addTerm(net.program(), *step, axes, terms) : noSlot;
        }
        if (slot == noSlot) return std::nullopt;
    }
    AffineOp op{net.inputWith(node, slot), {}};
    if (op.input == noValue || terms.empty() || *net.type(op.input) != type || !std::ranges::is_sorted(axes))
        return std::nullopt;
    for (const Term& term : std::views::reverse(terms)) {
        std::optional<Affine> map = mapOf(net, term);
        if (map) map = op.map.then(*map);
        if (!map) return std::nullopt;
        op.map = std::move(*map);
    }
    return op;
}

}  // namespace kerf::passes
