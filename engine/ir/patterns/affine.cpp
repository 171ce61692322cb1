#include "engine/ir/patterns/affine.h"

#include <cmath>

#include "engine/ir/ops/compute_type.h"
#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

double at(const std::vector<double>& values, size_t index) { return values[values.size() == 1 ? 0 : index]; }

/// Huge constants are masks or rounding tricks, which hold only in the order in which they were written. A huge factor
/// could also overflow the weight that it is folded into.
bool isModerate(const Affine& map) {
    return std::ranges::all_of(map.factor, [](double value) { return std::abs(value) < 1e9; }) &&
           std::ranges::all_of(map.shift, [](double value) { return std::abs(value) < 1e5; });
}

bool isPowerOfTwo(double value) {
    int exponent = 0;
    return std::abs(std::frexp(value, &exponent)) == 0.5;
}

/// For fn(x, values).
Affine affineOf(Fn fn, std::vector<double> values, int axis) {
    if (fn == Fn::Div) std::ranges::transform(values, values.begin(), [](double value) { return 1 / value; });
    if (fn == Fn::Sub) std::ranges::transform(values, values.begin(), std::negate());
    if (fn == Fn::Add || fn == Fn::Sub) return {axis, std::vector(values.size(), 1.0), values, 1};
    const int roundings = std::ranges::all_of(values, isPowerOfTwo) ? 0 : fn == Fn::Div ? 2 : 1;
    return {axis, values, std::vector(values.size(), 0.0), roundings};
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
        both.factor.push_back(at(factor, i) * at(next.factor, i));
        both.shift.push_back(at(shift, i) * at(next.factor, i) + at(next.shift, i));
    }
    return isModerate(both) ? std::optional(both) : std::nullopt;
}

std::vector<std::pair<Fn, Tensor>> Affine::operations(const TensorType& type) const {
    Ints dims(factor.size() == 1 ? 0 : type.rank() - axis, 1);
    if (!dims.empty()) dims[0] = std::ssize(factor);
    std::vector<std::pair<Fn, Tensor>> list;
    if (scales() || !shifts()) list.emplace_back(Fn::Mul, Tensor::of(dims, factor).cast(type.dtype));
    if (shifts()) list.emplace_back(Fn::Add, Tensor::of(dims, shift).cast(type.dtype));
    return list;
}

bool Affine::shortens(size_t count, DType dtype) const {
    return count > (scales() && shifts() ? 2 : 1) && elementBits(dtype) >= 32 &&
           std::ranges::all_of(factor, [](double value) { return value == 0 || std::isnormal(float(value)); });
}

Tensor Affine::foldIntoWeight(const Tensor& weight, int channelAxis, int64_t groups) const {
    const DType wide = computeType(weight.dtype());
    const AxisSplit split(weight.dims(), channelAxis);
    const Tensors operands{
        weight.cast(wide).reshaped({groups, split.outer / groups, split.length, split.inner}),
        Tensor::of(factor.size() == 1 ? Ints{} : Ints{groups, 1, split.length, 1}, factor).cast(wide)};
    return Op(Elementwise{Fn::Mul}).evaluate(operands)[0].reshaped(weight.dims());
}

std::vector<double> Affine::foldIntoBias(const Tensor& bias) const {
    std::vector<double> values = bias.toDoubles();
    for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * at(factor, i) + at(shift, i);
    return values;
}

std::optional<AffineMatch> matchAffine(const Program& program, const Instruction& instruction) {
    const auto* op = instruction.op.as<Elementwise>();
    if (!op || !isFloat(program.type(instruction.outputs[0]).dtype)) return std::nullopt;
    const Fn fn = op->fn;
    if (fn == Fn::Neg) return AffineMatch{instruction.inputs[0], {.factor = {-1}}};
    if (fn != Fn::Add && fn != Fn::Sub && fn != Fn::Mul && fn != Fn::Div) return std::nullopt;

    const bool constantIsFirst = program.slots[instruction.inputs[0]].isSmallConstant;
    const SlotId constant = instruction.inputs[constantIsFirst ? 0 : 1];
    const SlotId x = otherInput(instruction, constant);
    const TensorType& type = program.type(instruction.outputs[0]);
    const std::optional<int> axis = varyingAxis(program.type(constant).shape, type.rank());
    if (!axis || program.type(x) != type || (fn == Fn::Div && constantIsFirst)) return std::nullopt;
    const std::optional<Tensor> values = smallConstantIn(program, constant);
    if (!values || values->size() == 0) return std::nullopt;

    // c - x is -x + c.
    const bool negates = fn == Fn::Sub && constantIsFirst;
    Affine map = affineOf(negates ? Fn::Add : fn, values->toDoubles(), *axis);
    if (negates) std::ranges::fill(map.factor, -1);
    return isModerate(map) ? std::optional(AffineMatch{x, std::move(map)}) : std::nullopt;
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

}  // namespace kerf
