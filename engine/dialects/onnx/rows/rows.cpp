#include "engine/dialects/onnx/rows/rows.h"

#include "engine/base/text.h"
#include "engine/dialects/onnx/records.h"
#include "engine/ir/ops/movement.h"

namespace kerf::onnx {
namespace {

void lowerFunctionCall(NodeReader& op) {
    Wires arguments = op.inputs();
    std::erase_if(arguments, [](const Wire& wire) { return !wire; });
    op.setOutputs(op.inlineGraph(*op.graph(bodyAttribute), arguments));
}

}  // namespace

const OpDefinition& functionCallRow() {
    static constexpr OpDefinition row{functionCallType, OpKind::Control, "input... -> output...",
                                      "Calls a function that the model defines.", lowerFunctionCall};
    return row;
}

void ignore(const NodeReader& op, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) op.attribute(name);
}

int choice(const NodeReader& op, std::string_view name, std::initializer_list<std::string_view> choices) {
    const std::string text = op.text(name, "");
    const auto* const found = text.empty() ? choices.begin() : std::ranges::find(choices, text);
    require(found != choices.end(), "{} is \"{}\", and Kerf knows only {}", name, printable(text),
            fmt::format("{}", fmt::join(choices, ", ")));
    return int(found - choices.begin());
}

DType dtypeAttribute(const NodeReader& op, std::string_view name, DType fallback) {
    const int64_t number = op.integer(name, 0);
    const DType dtype = number == 0 ? fallback : dtypeNumbered(number);
    require(dtype != DType::Unknown, "{} is {}, which is no element type that Kerf knows", name, number);
    return dtype;
}

Ints listArgument(const NodeReader& op, std::string_view name, int index, int inputSince) {
    if (op.opset() < inputSince) return op.integers(name);
    return op.hasInput(index) && op.input(index).type().elements() != 0 ? op.inputInts(index) : Ints();
}

Wire floatList(const NodeReader& op, std::string_view name) {
    return op.builder().constant(Tensor::of(op.reals(name)));
}

Dim inputDim(const NodeReader& op, int index) {
    const Shape dims = op.inputDims(index);
    require(dims.size() == 1, "input {} must be one number, not {}", index, op.input(index).type());
    return dims[0];
}

Wire scalarInput(const NodeReader& op, int index, double fallback, DType dtype) {
    return op.hasInput(index) ? cast(reshape(op.input(index), {}), dtype) : op.builder().scalar(fallback, dtype);
}

void requireAbsent(const NodeReader& op, std::initializer_list<int> inputs) {
    for (const int index : inputs) {
        require(!op.hasInput(index), "Kerf does not support its input {} {}", index, inputName(*op.node().row, index));
    }
}

Wire integerLike(const Wire& x, int64_t value) {
    return x.builder().constant(Tensor::of({}, Ints{value}).cast(x.dtype()));
}

Wire widened(const Wire& x) {
    return x && isFloat(x.dtype()) && elementBits(x.dtype()) < 32 ? cast(x, DType::Float32) : x;
}

Wire widenedIf(bool hasSeveralSteps, const Wire& x) { return hasSeveralSteps ? widened(x) : x; }

Wire widenedFor(const Wire& x, DType other) { return other == DType::Float64 ? cast(x, other) : widened(x); }

Wire padAxis(const Wire& x, int64_t axis, const Dim& before, const Dim& after, double value) {
    if (before == 0 && after == 0) return x;
    Pad pad{Shape(x.rank()), Shape(x.rank())};
    pad.before[normalizeAxis(axis, x.rank())] = before;
    pad.after[normalizeAxis(axis, x.rank())] = after;
    return x.builder().add(pad, {x, scalarLike(x, value)});
}

}  // namespace kerf::onnx
