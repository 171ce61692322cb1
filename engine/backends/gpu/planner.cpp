#include "engine/backends/gpu/planner.h"

#include "engine/backends/gpu/formulas.h"
#include "engine/backends/gpu/lookups.h"
#include "engine/backends/gpu/products.h"
#include "engine/backends/gpu/windows.h"
#include "engine/base/text.h"
#include "engine/ir/ops/resize.h"

namespace kerf::gpu {
namespace {

/// These keep a kernel's arguments within the kilobyte that every OpenCL device allows.
constexpr int maxIndices = 16;
constexpr int maxTerms = 48;

Expression loaded(PlanBuilder& builder, SlotId slot) { return Expression::load(builder.inMemory(slot)); }

/// The input as an expression that can be read in any order.
Expression withoutFolds(PlanBuilder& builder, SlotId slot) {
    Expression x = builder.value(slot);
    return x.has(Term::Kind::Fold) ? loaded(builder, slot) : x;
}

/// The input as an expression that is worth working out again for each pass over a row.
Expression cheap(PlanBuilder& builder, SlotId slot) {
    Expression x = builder.value(slot);
    return x.isCostly() ? loaded(builder, slot) : x;
}

/// The input broadcast to `dims`. What would be worked out for each repeat is stored first.
Expression broadcastTo(PlanBuilder& builder, SlotId slot, const Ints& dims) {
    Expression x = builder.value(slot);
    if (x.dims == dims) return x;
    const bool repeatsWork = product(x.dims) != product(dims) && x.has(Term::Kind::Load) && x.terms.size() > 4;
    return (x.isCostly() || repeatsWork ? loaded(builder, slot) : x).broadcast(dims);
}

Expression reshapedInput(PlanBuilder& builder, SlotId slot, const Ints& dims) {
    const Expression x = builder.value(slot);
    if (!x.has(Term::Kind::Fold)) {
        if (std::optional<Expression> result = x.reshaped(dims)) return *result;
    }
    const View dense = builder.inMemory(slot, builder.storageFor(slot, x), rowMajor(int(x.dims.size())));
    return Expression::load(*dense.reshaped(dims));
}

View reshapedInMemory(PlanBuilder& builder, SlotId slot, const Ints& dims) {
    builder.inMemory(slot);
    return *reshapedInput(builder, slot, dims).view();
}

/// In reduced precision, multiplying by the reciprocal of a fixed divisor loses nothing, and is much faster.
std::optional<Expression> roundedReciprocal(PlanBuilder& builder, const Elementwise& op) {
    if (op.fn != Fn::Div || builder.resultType() != DType::Float32) return std::nullopt;
    const SlotId dividend = builder.input(0), divisor = builder.input(1);
    if (!builder.program().slots[divisor].constant || builder.program().type(divisor).elements() != 1)
        return std::nullopt;
    if (builder.storageFor(dividend, builder.value(dividend)) == DType::Float32) return std::nullopt;
    return literal(Tensor::scalar(1 / builder.program().evaluate(divisor).item()));
}

void plan(PlanBuilder& builder, const Elementwise& op) {
    const Ints dims = builder.resultDims();
    std::optional<FaultRecord> zeroDivisor;
    if ((op.fn == Fn::Div || op.fn == Fn::Mod || op.fn == Fn::Fmod) && !isFloat(builder.resultType())) {
        zeroDivisor = builder.check("an integer is divided by zero");
    }
    const std::optional<Expression> reciprocal = roundedReciprocal(builder, op);
    const auto build = [&] {
        std::vector<Expression> operands;
        const Ints* rowAxes = nullptr;
        operands.reserve(builder.current().inputs.size());
        for (const SlotId slot : builder.current().inputs) {
            Expression& operand = operands.emplace_back(broadcastTo(builder, slot, dims));
            if (!operand.has(Term::Kind::Fold)) continue;
            if (!rowAxes) rowAxes = &operand.rowAxes;
            if (operand.rowAxes != *rowAxes) operand = loaded(builder, slot);
        }
        if (zeroDivisor) operands[1] = checkedDivisor(operands[1], *zeroDivisor);
        if (reciprocal) operands[1] = reciprocal->broadcast(dims);
        return elementwise(reciprocal ? Fn::Mul : op.fn, operands);
    };
    Expression result = build();
    if (result.indexCount() > maxIndices || result.terms.size() > maxTerms) {
        for (const SlotId slot : builder.current().inputs) {
            if (!builder.program().slots[slot].constant) builder.inMemory(slot);
        }
        result = build();
    }
    builder.finishWith(std::move(result));
}

void plan(PlanBuilder& builder, const Cast& op) {
    const SlotId input = builder.input(0);
    const Expression x = builder.value(input);
    builder.finishWith(convert(x.terms.size() < maxTerms ? x : loaded(builder, input), op.to));
}

void plan(PlanBuilder& builder, const Reshape& /*op*/) {
    builder.finishWith(reshapedInput(builder, builder.input(0), builder.resultDims()));
}

void plan(PlanBuilder& builder, const Transpose& op) {
    builder.finishWith(withoutFolds(builder, builder.input(0)).transposed(op.perm));
}

void plan(PlanBuilder& builder, const Slice& op) {
    const Ints sizes = builder.resultDims();
    Ints steps = op.steps;
    for (size_t axis = 0; axis < steps.size(); ++axis) steps[axis] *= sizes[axis] > 1;
    builder.finishWith(withoutFolds(builder, builder.input(0)).sliced(toInts(op.starts), sizes, steps));
}

void plan(PlanBuilder& builder, const Expand& /*op*/) {
    builder.finishWith(broadcastTo(builder, builder.input(0), builder.resultDims()));
}

void plan(PlanBuilder& builder, const Concat& op) {
    const std::vector<SlotId>& parts = builder.current().inputs;
    const SlotId output = builder.output();
    const auto sizeOf = [&](SlotId part) { return product(builder.program().dims(part)); };
    const Expression largest = builder.value(*std::ranges::max_element(parts, {}, sizeOf));
    const Ints dims = builder.resultDims();
    const View whole = builder.useDef().isResult(output)
                           ? builder.allocate(builder.resultType(), dims, rowMajor(int(dims.size())))
                           : builder.allocate(builder.storageFor(output, largest), dims, largest.order());
    int64_t start = 0;
    for (const SlotId slot : parts) {
        Expression part = builder.value(slot);
        part.instructions.push_back(builder.currentId());
        builder.store(part, whole.narrowed(op.axis, start, part.dims[op.axis]));
        start += part.dims[op.axis];
    }
    builder.define(output, Expression::load(whole));
}

void plan(PlanBuilder& builder, const Pad& op) {
    const View x = builder.inMemory(builder.input(0));
    builder.finishWith(pad(op, x, builder.inMemory(builder.input(1)), builder.resultDims()));
}

void plan(PlanBuilder& builder, const Gather& op) {
    const SlotId data = builder.input(0), indices = builder.input(1);
    const Ints dims = builder.program().dims(data);
    const int64_t length = dims[op.axis];
    if (builder.program().slots[indices].constant && builder.program().type(indices).elements() == 1) {
        // One fixed index is a slice, which moves nothing.
        const int64_t given = builder.program().evaluate(indices).toInts()[0];
        if (given >= -length && given < length) {
            Ints starts(dims.size(), 0), sizes = dims;
            starts[op.axis] = given < 0 ? given + length : given;
            sizes[op.axis] = 1;
            const Expression slice = withoutFolds(builder, data).sliced(starts, sizes, Ints(dims.size(), 1));
            return builder.finishWith(*slice.reshaped(builder.resultDims()));
        }
    }
    const View table = builder.inMemory(data);
    const FaultRecord fault = builder.check(fmt::format("index {{}} is out of range for a dim of {}", length));
    builder.finishWith(gather(op, table, builder.inMemory(indices), builder.resultDims(), fault));
}

void plan(PlanBuilder& builder, const Resize& op) {
    const View x = builder.inMemory(builder.input(0));
    const Ints dims = builder.resultDims();
    std::vector<AxisTaps> axes;
    for (const ResizeTaps& taps : tapsOf(op, x.dims)) {
        const Ints table{dims[taps.axis], taps.width};
        axes.push_back({taps.axis, builder.constant(Tensor::of(table, taps.positions)), {}});
        if (taps.weights.empty()) continue;
        axes.back().weights = builder.constant(Tensor::of(table, taps.weights).cast(registerType(x.storage)));
    }
    builder.finishWith(resample(x, axes, dims));
}

void plan(PlanBuilder& builder, const Softmax& op) {
    builder.finishWith(softmax(op, cheap(builder, builder.input(0))));
}

void plan(PlanBuilder& builder, const Normalize& op) {
    builder.finishWith(normalize(op, cheap(builder, builder.input(0))));
}

void plan(PlanBuilder& builder, const Reduce& op) {
    Expression result = reduce(op, withoutFolds(builder, builder.input(0)));
    result.instructions.push_back(builder.currentId());
    // Never narrow: a sum may overflow 16 bits where its terms do not.
    const View target = builder.allocate(builder.resultType(), builder.resultDims(), result.order());
    builder.store(result, target);
    builder.define(builder.output(), Expression::load(target));
}

void plan(PlanBuilder& builder, const ArgReduce& op) {
    builder.finishWith(argReduce(op, builder.inMemory(builder.input(0)), builder.resultDims()));
}

void plan(PlanBuilder& builder, const SegmentSum& /*op*/) {
    const Ints dims = builder.program().dims(builder.input(0)), result = builder.resultDims();
    const View table = reshapedInMemory(builder, builder.input(0), {dims[0], product(std::span(dims).subspan(1))});
    const View indices = builder.inMemory(builder.input(1)), lengths = builder.inMemory(builder.input(2));
    std::optional<View> weights;
    if (builder.current().inputs.size() > 3) weights = reshapedInMemory(builder, builder.input(3), indices.dims);

    const int64_t count = indices.dims[0];
    const FaultRecord badLengths = builder.check(fmt::format("the lengths do not divide up the {} indices", count));
    const FaultRecord badIndex =
        builder.check(fmt::format("index {{}} is out of range for a table of {} rows", dims[0]));
    const View totals = builder.materialize(blockTotals(lengths), DType::Int64, {0}, "sum lengths");
    const View starts =
        builder.materialize(segmentStarts(lengths, totals, count, badLengths), DType::Int64, {0}, "find segments");
    builder.finishWith(*segmentSum(table, indices, starts, weights, badIndex).reshaped(result));
}

/// Carries out the current instruction on `x` with the library call that `makeCall` gives for a result, if it gives
/// one.
bool callLibrary(PlanBuilder& builder, const View& x, const std::function<CommandPtr(const View&)>& makeCall) {
    if (x.bytes() == 0) return false;
    const View y = builder.allocate(x.storage, builder.resultDims(), x.order());
    CommandPtr call = makeCall(y);
    if (!call) return false;
    builder.call(std::move(call), {x, y}, {builder.currentId()});
    builder.define(builder.output(), Expression::load(y));
    return true;
}

void plan(PlanBuilder& builder, const Pool& op) {
    const View x = builder.inMemory(builder.input(0));
    if (callLibrary(builder, x, [&](const View& y) { return builder.runtime().pool(op, x, y); })) return;
    builder.finishWith(pool(op, x, builder.resultDims()));
}

void plan(PlanBuilder& builder, const Lrn& op) {
    const View x = builder.inMemory(builder.input(0));
    if (callLibrary(builder, x, [&](const View& y) { return builder.runtime().lrn(op, x, y); })) return;
    builder.finishWith(lrn(op, x));
}

/// The element types that an op has kernels for.
enum class Takes { Anything, Numbers, Floats };

struct Rule {
    std::string_view op;
    Takes takes;
    void (*plan)(PlanBuilder&);
};

template <class T>
constexpr Rule ruleFor(Takes takes) {
    return {T::name, takes, [](PlanBuilder& builder) { plan(builder, *builder.current().op.as<T>()); }};
}

constexpr Rule rules[] = {
    ruleFor<Elementwise>(Takes::Anything),  ruleFor<Cast>(Takes::Anything),
    ruleFor<Reshape>(Takes::Anything),      ruleFor<Transpose>(Takes::Anything),
    ruleFor<Slice>(Takes::Anything),        ruleFor<Expand>(Takes::Anything),
    ruleFor<Concat>(Takes::Anything),       ruleFor<Pad>(Takes::Anything),
    ruleFor<Gather>(Takes::Anything),       ruleFor<Softmax>(Takes::Floats),
    ruleFor<Normalize>(Takes::Floats),      ruleFor<Reduce>(Takes::Anything),
    ruleFor<ArgReduce>(Takes::Anything),    ruleFor<SegmentSum>(Takes::Floats),
    ruleFor<Pool>(Takes::Numbers),          ruleFor<Lrn>(Takes::Floats),
    ruleFor<MatMul>(Takes::Numbers),        ruleFor<Conv>(Takes::Numbers),
    ruleFor<ConvTranspose>(Takes::Numbers), ruleFor<Resize>(Takes::Anything),
};

const Rule* ruleOf(const Op& op) {
    const Rule* rule = std::ranges::find(rules, op.name(), &Rule::op);
    return rule == std::end(rules) ? nullptr : rule;
}

bool takes(const Rule& rule, const Op& op, DType type) {
    if (const auto* elementwise = op.as<Elementwise>()) return hasFormula(elementwise->fn, type);
    if (isFloat(type)) return true;
    // Sums of narrow integers would overflow.
    const auto* pool = op.as<Pool>();
    if (pool && pool->kind != Pool::Kind::Max && pool->kind != Pool::Kind::ArgMax) return false;
    return rule.takes == Takes::Anything || (rule.takes == Takes::Numbers && isInteger(type));
}

/// Refuses a tensor for which the device has the memory, but not in one buffer. One that is larger than the whole
/// device is left to fail as out of memory.
Refusal refusalOfSize(const Runtime::Traits& traits, const Op& op, const TensorType& type) {
    if (traits.maxBufferBytes >= traits.memoryBytes) return std::nullopt;
    const bool widens = !traits.hasHalfProducts && (op.is<MatMul>() || op.is<Conv>());
    double bytes = elementSize(widens ? registerType(type.dtype) : type.dtype);
    for (const Dim& dim : type.shape) {
        if (!dim.isConstant()) return std::nullopt;
        bytes *= double(dim.value());
    }
    if (bytes <= double(traits.maxBufferBytes) || bytes > double(traits.memoryBytes)) return std::nullopt;
    return fmt::format("{} holds at most {} in one tensor", traits.name, formatBytes(double(traits.maxBufferBytes)));
}

}  // namespace

Refusal refusalOn(const Runtime::Traits& traits, const Program& program, const Instruction& instruction) {
    const Op& op = instruction.op;
    const Rule* rule = ruleOf(op);
    if (!rule) return fmt::format("{} has no kernel for {}", traits.name, op.name());
    if (const auto* resize = op.as<Resize>(); resize && resize->coordinates == Resize::Coordinates::CropAndResize) {
        return fmt::format("{} has no kernel for a Resize that crops", traits.name);
    }
    for (const auto* slots : {&instruction.inputs, &instruction.outputs}) {
        for (const SlotId slot : *slots) {
            const DType type = program.type(slot).dtype;
            if (typeName(type).empty() || (type == DType::Float64 && !traits.hasFloat64)) {
                return fmt::format("{} does not compute on {} elements", traits.name, type);
            }
            if (Refusal refusal = refusalOfSize(traits, op, program.type(slot))) return refusal;
        }
    }
    const DType type = program.type(op.is<Elementwise>() ? instruction.inputs.back() : instruction.inputs[0]).dtype;
    if (takes(*rule, op, type)) return std::nullopt;
    return fmt::format("{} has no kernel for this op on {} elements", traits.name, type);
}

void planInstruction(PlanBuilder& builder) {
    const Ints dims = builder.resultDims();
    if (product(dims) > 0) return ruleOf(builder.current().op)->plan(builder);
    builder.finishWith(Expression::load(builder.allocate(builder.resultType(), dims, rowMajor(int(dims.size())))));
}

}  // namespace kerf::gpu
