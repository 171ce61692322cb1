#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

/// A sequence or optional value, as a handle to its Tensors. Rows find its elements among this op's inputs, so a
/// sequence costs nothing unless it is itself a result.
struct Bundle {
    static constexpr std::string_view name = "Bundle";
    bool isOptional = false;

    TensorType infer(TypeSpan inputs) const {
        require(isOptional || std::ranges::count(inputs, DType::Handle, &TensorType::dtype) == 0,
                "a sequence can hold only tensors");
        return {DType::Handle};
    }
    Tensors evaluate(Inputs inputs) const {
        return {Tensor::handle(std::make_shared<Tensors>(inputs.begin(), inputs.end()))};
    }
};

/// A split into a number of parts that depends on a dynamic dim. It occurs in shape inference alone, as does its use.
struct DynamicSplit {
    static constexpr std::string_view name = "DynamicSplit";
    TensorType whole;
    int axis = 0;
    bool dropsAxis = false;
    Dim size;  ///< Of each part; the last may be shorter.

    Dim count() const { return ceilDiv(whole.shape[axis], size); }
    TensorType part(Symbols& symbols) const {
        TensorType type = whole;
        type.shape[axis] = size == 1 ? size : symbols.fresh(size.bound());
        if (dropsAxis) type.shape.erase(type.shape.begin() + axis);
        return type;
    }
    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Handle}; }
    Tensors evaluate(Inputs /*inputs*/) const { fail("its length is not known"); }
};

struct DynamicSplitUse {
    static constexpr std::string_view name = "DynamicSplitUse";
    TensorType type;

    TensorType infer(TypeSpan /*inputs*/) const { return type; }
    Tensors evaluate(Inputs /*inputs*/) const { fail("its sequence is not known"); }
};

/// Null unless one made the sequence.
const DynamicSplit* dynamicSplitOf(const Wire& sequence) {
    const Instruction* maker = sequence.builder().program().producer(sequence.slot());
    return maker ? maker->op.as<DynamicSplit>() : nullptr;
}

const Instruction& makerOf(const Wire& bundle) {
    if (const DynamicSplit* split = dynamicSplitOf(bundle))
        fail("its sequence has {} tensors, and Kerf needs that number", split->count());
    const Instruction* maker = bundle.builder().program().producer(bundle.slot());
    require(maker && maker->op.is<Bundle>(), "Kerf follows only sequences that the net itself builds from tensors");
    return *maker;
}

Wires elementsOf(const Wire& bundle) {
    Wires elements;
    for (const SlotId slot : makerOf(bundle).inputs) elements.emplace_back(bundle.builder(), slot);
    return elements;
}

bool isOptional(const Wire& x) { return x.dtype() == DType::Handle && makerOf(x).op.as<Bundle>()->isOptional; }

/// The position at input `index`, or `last` where there is none.
int64_t positionIn(const NodeReader& op, int index, const Wires& elements, int64_t last) {
    const auto given = op.hasInput(index) ? integerIn(op.inputValue(index)) : last;
    const int64_t position = given < 0 ? given + std::ssize(elements) : given;
    require(position >= 0 && position <= last, "position {} is out of range for a sequence of {}", given,
            elements.size());
    return position;
}

void lowerEmpty(NodeReader& op) {
    ignore(op, {"dtype"});
    op.setOutput(op.add(Bundle{}));
}

void lowerLength(NodeReader& op) {
    const DynamicSplit* split = dynamicSplitOf(op.input(0));
    op.setOutput(dimScalar(op.builder(), split ? split->count() : Dim(std::ssize(elementsOf(op.input(0))))));
}

void lowerAt(NodeReader& op) {
    if (const DynamicSplit* split = dynamicSplitOf(op.input(0)))
        return op.setOutput(op.add(DynamicSplitUse{split->part(op.builder().symbols())}, op.inputs()));
    const Wires elements = elementsOf(op.input(0));
    op.setOutput(elements[positionIn(op, 1, elements, std::ssize(elements) - 1)]);
}

void lowerInsert(NodeReader& op) {
    Wires elements = elementsOf(op.input(0));
    elements.insert(elements.begin() + positionIn(op, 2, elements, std::ssize(elements)), op.input(1));
    op.setOutput(op.add(Bundle{}, elements));
}

void lowerErase(NodeReader& op) {
    Wires elements = elementsOf(op.input(0));
    elements.erase(elements.begin() + positionIn(op, 1, elements, std::ssize(elements) - 1));
    op.setOutput(op.add(Bundle{}, elements));
}

void lowerSplit(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t axis = op.integer("axis", 0);
    const bool dropsAxis = !op.flag("keepdims", true) && !op.hasInput(1);
    Shape sizes = op.hasInput(1) ? op.inputDims(1) : Shape{1};
    if (!op.hasInput(1) || op.input(1).rank() == 0) {
        const Dim size = sizes[0];
        require(!isLess(size, 1).value_or(false), "it splits into parts of {}", size);
        const Dim count = ceilDiv(x.dim(axis), size);
        if (!count.isConstant())
            return op.setOutput(
                op.add(DynamicSplit{x.type(), normalizeAxis(axis, x.rank()), dropsAxis, size}, op.inputs()));
        sizes.assign(unrolledCount(count, "parts"), size);
        if (!sizes.empty()) sizes.back() = x.dim(axis) - size * (count - 1);
    }
    Wires parts = split(x, axis, sizes);
    for (Wire& part : parts) part = dropsAxis ? squeeze(part, {axis}) : part;
    op.setOutput(op.add(Bundle{}, parts));
}

TensorType joinedType(const DynamicSplit& split, int64_t axis, bool addsAxis, Symbols& symbols) {
    TensorType type = split.part(symbols);
    const int at = normalizeAxis(axis, type.rank() + (addsAxis ? 1 : 0));
    if (addsAxis) {
        type.shape.insert(type.shape.begin() + at, split.count());
    } else {
        type.shape[at] = at == split.axis && !split.dropsAxis ? split.whole.shape[at] : type.shape[at] * split.count();
    }
    return type;
}

void lowerConcat(NodeReader& op) {
    const int64_t axis = op.integer("axis");
    if (const DynamicSplit* split = dynamicSplitOf(op.input(0))) {
        const TensorType type = joinedType(*split, axis, op.flag("new_axis"), op.builder().symbols());
        return op.setOutput(op.add(DynamicSplitUse{type}, op.inputs()));
    }
    Wires parts = elementsOf(op.input(0));
    for (Wire& part : parts) part = op.flag("new_axis") ? unsqueeze(part, {axis}) : part;
    op.setOutput(concat(parts, axis));
}

void lowerMap(NodeReader& op) {
    const GraphPtr body = op.graph("body");
    require(body && body->outputs.size() == op.outputCount(), "its body does not fit it");
    const size_t count = elementsOf(op.input(0)).size();
    std::vector<Wires> arguments(count);
    for (const Wire& input : op.inputs()) {
        const Wires column = input.dtype() == DType::Handle ? elementsOf(input) : Wires(count, input);
        require(column.size() == count, "its sequences have {} and {} elements", count, column.size());
        for (size_t i = 0; i < count; ++i) arguments[i].push_back(column[i]);
    }
    std::vector<Wires> outputs(op.outputCount());
    for (const Wires& each : arguments) {
        const Wires results = op.inlineGraph(*body, each);
        for (size_t k = 0; k < results.size(); ++k) outputs[k].push_back(results[k]);
    }
    for (int k = 0; k < op.outputCount(); ++k) op.setOutput(k, op.add(Bundle{}, outputs[k]));
}

void lowerOptional(NodeReader& op) {
    ignore(op, {"type"});
    require(!op.hasInput(0) || !isOptional(op.input(0)), "its input is optional already");
    op.setOutput(op.add(Bundle{true}, op.hasInput(0) ? Wires{op.input(0)} : Wires()));
}

/// No tensor where it is empty. Anything that is not optional is its own element.
Wire optionalElement(const NodeReader& op) {
    const Wire x = op.optionalInput(0);
    if (!x || !isOptional(x)) return x;
    const Wires elements = elementsOf(x);
    return elements.empty() ? Wire() : elements[0];
}

void lowerGetElement(NodeReader& op) {
    const Wire element = optionalElement(op);
    require(bool(element), "its input is empty");
    op.setOutput(element);
}

constexpr OpKind shape = OpKind::Shape;

constexpr OpDefinition rows[] = {
    {"ConcatFromSequence", shape, "input_sequence -> result", "Joins or stacks the tensors of a sequence.",
     lowerConcat},
    {"Optional", shape, "input -> output", "A value that may be absent.", lowerOptional},
    {"OptionalGetElement", shape, "input -> output", "The content of an optional value.", lowerGetElement},
    {"OptionalHasElement", shape, "input -> output", "Whether an optional value is present.",
     [](NodeReader& op) { op.setOutput(op.builder().scalar(optionalElement(op) ? 1 : 0, DType::Bool)); }},
    {"SequenceAt", shape, "input_sequence, position -> tensor", "One tensor of a sequence.", lowerAt},
    {"SequenceConstruct", shape, "inputs... -> output_sequence", "A sequence of the inputs.",
     [](NodeReader& op) { op.setOutput(op.add(Bundle{}, op.inputs())); }},
    {"SequenceEmpty", shape, "-> output", "An empty sequence.", lowerEmpty},
    {"SequenceErase", shape, "input_sequence, position -> output_sequence", "A sequence less one tensor.", lowerErase},
    {"SequenceInsert", shape, "input_sequence, tensor, position -> output_sequence", "A sequence with one more tensor.",
     lowerInsert},
    {"SequenceLength", shape, "input_sequence -> length", "The number of tensors in a sequence.", lowerLength},
    {"SequenceMap", OpKind::Control, "input_sequence, additional_inputs... -> out_sequence...",
     "Runs a nested net on each tensor of a sequence.", lowerMap},
    {"SplitToSequence", shape, "input, split -> output_sequence", "Divides a tensor into a sequence.", lowerSplit},
};

}  // namespace

Rows sequenceRows() { return rows; }

}  // namespace kerf::onnx
