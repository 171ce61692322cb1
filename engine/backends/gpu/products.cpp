#include "engine/backends/gpu/products.h"

#include <utility>

#include "engine/backends/gpu/formulas.h"
#include "engine/backends/gpu/lookups.h"
#include "engine/backends/gpu/windows.h"
#include "engine/ir/ops/kernels/window_runs.h"
#include "engine/ir/patterns/matching.h"

namespace kerf::gpu {
namespace {

/// A convolution is unfolded a few images at a time, to stay within this.
constexpr int64_t maxUnfoldedBytes = int64_t{256} << 20;

/// The instructions after a product that its library call takes in.
struct Tail {
    Epilogue epilogue;
    std::vector<InstructionId> instructions;
    SlotId result = noSlot;
};

/// Makes the steps for a product with this tail, or makes none and gives false.
using Attempt = std::function<bool(const Tail&)>;

SlotId biasSlotOf(const Instruction& instruction) {
    return instruction.inputs.size() > 2 ? instruction.inputs[2] : noSlot;
}

View denseIn(PlanBuilder& builder, SlotId slot, DType storage) {
    return builder.inMemory(slot, storage, rowMajor(builder.program().type(slot).rank()));
}

/// Puts `addend` in the epilogue as its bias or its residual, if it can be either.
bool addTo(Epilogue& epilogue, PlanBuilder& builder, SlotId addend, const View& result, int biasAxis) {
    const Ints dims = builder.program().dims(addend);
    if (builder.program().slots[addend].constant) {
        const int axis = biasAxis - (result.rank() - int(dims.size()));
        if (epilogue.bias || axis < 0 || dims[axis] != result.dims[biasAxis] || product(dims) != dims[axis])
            return false;
        epilogue.bias = denseIn(builder, addend, result.storage);
        return true;
    }
    const std::optional<View> view = builder.stored(addend);
    if (epilogue.residual || !view || dims != result.dims || view->storage != result.storage) return false;
    if (!view->isDense(result.order())) return false;
    epilogue.residual = View{view->buffer, view->storage, dims, {result.at.strides, view->at.offset}};
    return true;
}

Tail findTail(PlanBuilder& builder, const View& result, int biasAxis) {
    Tail tail{{}, {builder.currentId()}, builder.output()};
    if (const SlotId bias = biasSlotOf(builder.current()); bias != noSlot) {
        tail.epilogue.bias = denseIn(builder, bias, result.storage);
    }
    while (true) {
        const InstructionId id = builder.useDef().soleReader(tail.result);
        if (id == noInstruction) break;
        const Instruction& next = builder.program().instructions[id];
        if (builder.program().dims(next.outputs[0]) != result.dims) break;
        // cuBLAS does not promise that its Relu keeps NaN, and cuDNN does so in engines that can be 100 times as slow.
        // So a Relu needs a generated kernel, which then adds the bias and residual too.
        if (isFn(next, Fn::Relu)) return {};
        if (!isFn(next, Fn::Add) || !addTo(tail.epilogue, builder, otherInput(next, tail.result), result, biasAxis))
            break;
        tail.instructions.push_back(id);
        tail.result = next.outputs[0];
    }
    return tail;
}

/// `result` plus the current instruction's bias input, if it has one.
Expression withBias(PlanBuilder& builder, Expression result) {
    const SlotId slot = biasSlotOf(builder.current());
    if (slot == noSlot) return result;
    Ints dims(result.dims.size(), 1);
    dims[1] = result.dims[1];
    Expression bias = Expression::load(*builder.inMemory(slot).reshaped(dims)).broadcast(result.dims);
    Expression sum = elementwise(Fn::Add, std::array{std::move(result), std::move(bias)});
    sum.instructions.push_back(builder.currentId());
    return sum;
}

/// Tries with the longest tail, and then with none.
bool planWithTail(PlanBuilder& builder, const View& result, int biasAxis, const Attempt& attempt) {
    if (builder.runtime().traits().fusesEpilogues) {
        const Tail tail = findTail(builder, result, biasAxis);
        if (!tail.epilogue.empty() && attempt(tail)) {
            for (const InstructionId id : tail.instructions) builder.absorb(id);
            builder.define(tail.result, Expression::load(result));
            return true;
        }
    }
    const SlotId output = builder.output();
    if (!attempt({{}, {builder.currentId()}, output})) return false;
    builder.define(output, withBias(builder, Expression::load(result)));
    return true;
}

std::vector<View> viewsOf(std::vector<View> views, const Epilogue& epilogue) {
    if (epilogue.bias) views.push_back(*epilogue.bias);
    if (epilogue.residual) views.push_back(*epilogue.residual);
    return views;
}

/// Merges the batch axes that can be, and makes them rows where all share one b.
Product simplified(Product product) {
    const auto reshape = [&](const Ints& batch, int64_t rows) {
        std::array views{product.a, product.b, product.c};
        for (View& view : views) {
            Ints dims = batch;
            dims.insert(dims.end(), view.dims.end() - 2, view.dims.end());
            if (&view != &views[1]) dims[batch.size()] = rows;
            const std::optional<Index> at = view.at.reshaped(view.dims, dims);
            view = {view.buffer, view.storage, dims, at.value_or(Index{})};
            if (!at || !Matrix::of(view)) return false;
        }
        product = {views[0], views[1], views[2], product.scale, product.epilogue, product.precision};
        return true;
    };
    const int batchAxes = product.c.rank() - 2;
    const int64_t count = kerf::product(std::span(product.c.dims).first(batchAxes)), rows = product.c.dims[batchAxes];
    if (!reshape({count}, rows)) return product;
    if (const View b = product.b; b.at.strides[0] == 0) {
        product.b.dims[0] = 1;
        if (!reshape({1}, count * rows)) product.b = b;
    }
    return product;
}

View swapLastTwo(const View& view) {
    Ints perm = rowMajor(view.rank());
    std::swap(perm.back(), perm[perm.size() - 2]);
    return view.transposed(perm);
}

/// An operand of a MatMul as it is multiplied, with the batch axes of `result`.
View operandOf(View view, bool transposed, const Ints& result) {
    if (transposed) view = swapLastTwo(view);
    Ints dims = result;
    std::copy(view.dims.end() - 2, view.dims.end(), dims.end() - 2);
    return {view.buffer, view.storage, dims, view.at.broadcast(view.dims, dims)};
}

/// The slot where it lies if BLAS can read it there, and otherwise a copy.
View asMatrices(PlanBuilder& builder, SlotId slot, DType storage) {
    const std::optional<View> view = builder.stored(slot);
    if (view && view->storage == storage && Matrix::of(*view) && std::ranges::min(view->at.strides) >= 0) return *view;
    if (builder.program().slots[slot].constant) return denseIn(builder, slot, storage);
    const AxisOrder natural = builder.value(slot).order();
    AxisOrder order = rowMajor(int(natural.size()));
    if (natural.back() == order.back() - 1) std::swap(order.back(), order[order.size() - 2]);
    return builder.inMemory(slot, storage, order);
}

/// Looks through a multiplication by a number, which the library does for nothing.
SlotId withoutScale(PlanBuilder& builder, SlotId slot, float& scale, std::vector<InstructionId>& instructions) {
    const Program& program = builder.program();
    if (program.slots[slot].constant || builder.stored(slot) || program.type(slot).dtype != DType::Float32) return slot;
    // Not a Div, since multiplying by the reciprocal rounds in another way.
    const auto [scaled, factor] = matchScaling(program, isFn(program.producer(slot), Fn::Mul) ? slot : noSlot);
    if (scaled == noSlot || !builder.stored(scaled) || !std::isnormal(float(factor) * scale)) return slot;
    scale *= float(factor);
    instructions.push_back(program.slots[slot].producer);
    return scaled;
}

/// Where a Transpose follows that keeps rows whole, as it does after attention, the product is written in its order.
AxisOrder resultOrder(const PlanBuilder& builder, int rank) {
    const InstructionId reader = builder.useDef().soleReader(builder.output());
    const auto* transpose =
        reader == noInstruction ? nullptr : builder.program().instructions[reader].op.as<Transpose>();
    return transpose && transpose->perm.back() == rank - 1 ? transpose->perm : rowMajor(rank);
}

/// A view of [N, channels, spatial...] in channelsLast order, as [groups, N * spatial, channels / groups].
View asGroupedRows(const View& view, int64_t groups) {
    const int64_t width = view.dims[1] / groups;
    const View rows =
        *view.transposed(channelsLast(view.rank())).reshaped({product(view.dims) / view.dims[1], groups, width});
    return rows.transposed({1, 0, 2});
}

bool planUnfolded(PlanBuilder& builder, const Conv& op, DType storage, const Ints& dims) {
    const AxisOrder order = channelsLast(int(dims.size()));
    const SlotId input = builder.input(0);
    const View x = builder.stored(input) ? builder.inMemory(input) : builder.inMemory(input, storage, order);
    const View weight = builder.inMemory(builder.input(1), storage, order);
    const int64_t depth = product(weight.dims) / dims[1], positions = product(dims) / dims[0] / dims[1];
    const View filters = swapLastTwo(*weight.transposed(order).reshaped({op.groups, dims[1] / op.groups, depth}));
    const View y = builder.allocate(storage, dims, order);
    const auto asRows = [&](const View& taps) -> std::optional<View> {
        const std::optional<View> rows = taps.reshaped({taps.dims[0] * positions, op.groups, depth});
        if (!rows || rows->storage != storage || std::ranges::min(rows->at.strides) < 0) return std::nullopt;
        const View grouped = rows->transposed({1, 0, 2});
        return Matrix::of(grouped) ? std::optional(grouped) : std::nullopt;
    };

    // A pointwise convolution needs no copy.
    const Expression taps = unfold(op, x);
    const bool readsInPlace = taps.view() && asRows(*taps.view());
    const int64_t bytesPerImage = product(taps.dims) / dims[0] * elementSize(storage);
    const int64_t maxBufferBytes = builder.runtime().traits().maxBufferBytes;
    if (!readsInPlace && bytesPerImage > maxBufferBytes) return false;
    Ints chunk = taps.dims;
    if (!readsInPlace)
        chunk[0] = std::clamp<int64_t>(std::min(maxUnfoldedBytes, maxBufferBytes) / bytesPerImage, 1, dims[0]);
    const View buffer = readsInPlace ? *taps.view() : builder.allocate(storage, chunk, rowMajor(int(chunk.size())));

    return planWithTail(builder, y, 1, [&](const Tail& tail) {
        std::vector<std::pair<Product, CommandPtr>> calls;
        for (int64_t first = 0; first < dims[0]; first += chunk[0]) {
            const int64_t count = std::min(chunk[0], dims[0] - first);
            const auto rowsOf = [&](const View& view) {
                return asGroupedRows(view.narrowed(0, first, count), op.groups);
            };
            Product part{
                *asRows(buffer.narrowed(0, 0, count)), filters, rowsOf(y), 1, tail.epilogue, builder.precision()};
            if (part.epilogue.residual) part.epilogue.residual = rowsOf(*part.epilogue.residual);
            if (!calls.emplace_back(part, builder.runtime().product(part)).second) return false;
        }
        int64_t first = 0;
        for (auto& [part, call] : calls) {
            const int64_t count = part.c.dims[1] / positions;
            if (!readsInPlace)
                builder.store(unfold(op, x.narrowed(0, first, count)), buffer.narrowed(0, 0, count), "unfold");
            builder.call(std::move(call), viewsOf({part.a, part.b, part.c}, part.epilogue), tail.instructions);
            first += count;
        }
        return true;
    });
}

/// The input with its padding in place, which `window` then no longer has.
View padded(PlanBuilder& builder, Window& window, DType storage, const AxisOrder& order) {
    const View x = builder.inMemory(builder.input(0));
    Pad op{Shape(2, 0), {}};
    Ints dims = x.dims;
    for (int axis = 0; axis < window.rank(); ++axis) {
        op.before.push_back(std::exchange(window.padsBefore[axis], 0));
        window.padsAfter[axis] = 0;
        dims[axis + 2] = (window.outputSize[axis].value() - 1) * window.strides[axis] + window.extent(axis);
    }
    return builder.materialize(pad(op, x, std::nullopt, dims), storage, order, "pad");
}

bool planInLibrary(PlanBuilder& builder, const Conv& op, bool transposed, DType storage, const Ints& dims) {
    const SlotId input = builder.input(0), weight = builder.input(1);
    const auto shapeOf = [&](SlotId slot) { return View{noBuffer, storage, builder.program().dims(slot)}; };
    Convolution call{op, shapeOf(input), shapeOf(weight), shapeOf(builder.output()), {}, builder.precision()};
    call.transposed = transposed;
    const std::optional<AxisOrder> order = builder.runtime().convolutionOrder(call);
    if (!order) return false;
    call.x = transposed || padsEvenly(op.window, call.x.dims) ? builder.inMemory(input, storage, *order)
                                                              : padded(builder, call.op.window, storage, *order);
    call.weight = builder.inMemory(weight, storage, *order);
    call.y = builder.allocate(storage, dims, *order);
    return planWithTail(builder, call.y, 1, [&](const Tail& tail) {
        call.epilogue = tail.epilogue;
        CommandPtr command = builder.runtime().convolution(call);
        if (!command) return false;
        builder.call(std::move(command), viewsOf({call.x, call.weight, call.y}, call.epilogue), tail.instructions);
        return true;
    });
}

/// The weight of a generated convolution, laid out so that neighbouring threads read neighbouring filters.
View weightFor(PlanBuilder& builder, const View& x, int filterAxis) {
    const SlotId slot = builder.input(1);
    if (!builder.program().slots[slot].constant || x.order().back() != 1) return builder.inMemory(slot);
    AxisOrder order = rowMajor(x.rank());
    std::rotate(order.begin() + filterAxis, order.begin() + filterAxis + 1, order.end());
    return builder.inMemory(slot, builder.program().type(slot).dtype, order);
}

void finishDirect(PlanBuilder& builder, Expression result) {
    result = withBias(builder, std::move(result));
    result.instructions = {builder.currentId()};
    builder.define(builder.output(), std::move(result));
}

/// The storage for the current instruction's library call; Unknown if no library takes its input.
DType libraryStorage(const PlanBuilder& builder) {
    const TensorType& input = builder.program().type(builder.input(0));
    return input.elements() == 0 ? DType::Unknown : builder.productStorage(input.dtype);
}

bool planInLibrary(PlanBuilder& builder, const MatMul& op, DType storage, const Ints& dims) {
    const Instruction& instruction = builder.current();
    Product product{.precision = builder.precision()};
    std::vector<InstructionId> scalings;
    const auto operand = [&](int index, bool transposed) {
        const SlotId slot = withoutScale(builder, instruction.inputs[index], product.scale, scalings);
        return operandOf(asMatrices(builder, slot, storage), transposed, dims);
    };
    product.a = operand(0, op.transposeA);
    product.b = operand(1, op.transposeB);
    product.c = builder.allocate(storage, dims, resultOrder(builder, int(dims.size())));
    return planWithTail(builder, product.c, product.c.rank() - 1, [&](Tail tail) {
        product.epilogue = tail.epilogue;
        CommandPtr call = builder.runtime().product(simplified(product));
        if (!call) return false;
        tail.instructions.insert(tail.instructions.end(), scalings.begin(), scalings.end());
        builder.call(std::move(call), viewsOf({product.a, product.b, product.c}, tail.epilogue), tail.instructions);
        return true;
    });
}

}  // namespace

void plan(PlanBuilder& builder, const MatMul& op) {
    const Ints dims = builder.resultDims();
    const DType storage = libraryStorage(builder);
    if (storage != DType::Unknown && planInLibrary(builder, op, storage, dims)) return;
    const View a = operandOf(builder.inMemory(builder.input(0)), op.transposeA, dims);
    const View b = operandOf(builder.inMemory(builder.input(1)), op.transposeB, dims);
    finishDirect(builder, matrixProduct(a, b));
}

void plan(PlanBuilder& builder, const Conv& op) {
    const Ints dims = builder.resultDims();
    const DType storage = libraryStorage(builder);
    // A depthwise convolution is bound by memory, so fusing what follows gains more than a library does.
    const bool isDepthwise = op.groups > 1 && builder.program().dims(builder.input(0))[1] == op.groups;
    if (storage != DType::Unknown && !isDepthwise) {
        // Over channels that lie together, a pointwise convolution is a matrix product as it stands.
        const std::optional<View> x = builder.stored(builder.input(0));
        const bool isProduct = op.groups == 1 && op.window.volume() == 1 && product(op.window.strides) == 1 && x &&
                               x->isDense(channelsLast(x->rank()));
        if (!isProduct && planInLibrary(builder, op, false, storage, dims)) return;
        if (planUnfolded(builder, op, storage, dims)) return;
    }
    const View x = builder.inMemory(builder.input(0));
    finishDirect(builder, convolve(op, x, weightFor(builder, x, 0), dims));
}

void plan(PlanBuilder& builder, const ConvTranspose& op) {
    const Ints dims = builder.resultDims();
    const DType storage = libraryStorage(builder);
    // To a library it is the gradient of the convolution that goes from its result to its input.
    Window backwards = op.window;
    backwards.outputSize = toShape(spatialDims(builder.program().dims(builder.input(0))));
    if (storage != DType::Unknown && padsEvenly(backwards, dims) &&
        planInLibrary(builder, Conv{op.window, op.groups}, true, storage, dims)) {
        return;
    }
    const View x = builder.inMemory(builder.input(0));
    finishDirect(builder, convolveTransposed(op, x, weightFor(builder, x, 1), dims));
}

}  // namespace kerf::gpu
