#include "engine/backends/dnnl/compiler.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/gemm.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/matmul.h"

namespace kerf::onednn {
namespace {

/// A batch of matrices, read or written where they lie.
struct Matrices {
    HostPlan::Place place;
    Ints offsets;  ///< Of each matrix of the batch, in elements.
    int64_t rowStride = 0;
    int64_t columnStride = 1;
    float* data = nullptr;

    Matrices(HostPlan::Place start, const Layout& layout, const Ints& batch) : place(start), offsets{0} {
        Ints dims = batch;
        dims.insert(dims.end(), {1, 1});
        const Ints strides = layout.viewFor(Form::Plain, dims).strides;
        for (size_t axis = 0; axis < batch.size(); ++axis) {
            Ints longer;
            for (const int64_t offset : offsets) {
                for (int64_t i = 0; i < batch[axis]; ++i) longer.push_back(offset + i * strides[axis]);
            }
            offsets = std::move(longer);
        }
        rowStride = strides.end()[-2];
        columnStride = strides.back();
    }

    float* row(int64_t matrix, int64_t index = 0) const { return data + offsets[matrix] + index * rowStride; }
    bool isTransposed() const { return columnStride > 1; }
    int64_t leading() const { return isTransposed() ? columnStride : rowStride; }
};

/// A matrix product can read it if either its rows or its columns are contiguous and do not overlap.
bool suitsProduct(const Layout& layout) {
    const auto rowsAreContiguous = [](const Layout& l) {
        return l.strides.back() == 1 && l.strides.end()[-2] >= l.dims.back();
    };
    return layout.dims.back() > 1 && layout.dims.end()[-2] > 1 &&
           (rowsAreContiguous(layout) || rowsAreContiguous(layout.withLastAxesSwapped()));
}

}  // namespace

void addAttention(Compiler& compiler, const FusionGroup& unit) {
    const InstructionId first = unit.instructions[unit.head];
    const Instruction& scoring = compiler.at(first);
    const Instruction& mixing = compiler.at(unit.instructions.back());
    const Ints dims = compiler.program.dims(mixing.outputs[0]);
    const Ints batch(dims.begin(), dims.end() - 2);
    float scale = 1;
    const auto matrices = [&](SlotId slot, bool transposed) {
        if (std::ranges::count(unit.instructions, compiler.program.slots[slot].producer) > 0) {
            const Instruction& scaling = *compiler.program.producer(slot);
            scale *= float(compiler.program.evaluate(scaling.inputs[1]).item());
            slot = scaling.inputs[0];
        }
        TensorBuffer held = compiler.store.find(slot);
        if (held.dtype != DType::Float32 || !suitsProduct(held.layout))
            held = compiler.store.fetch(slot, Form::Plain, first);
        return Matrices(held.place, transposed ? held.layout.withLastAxesSwapped() : held.layout, batch);
    };
    std::vector<Matrices> operands{matrices(scoring.inputs[0], scoring.op.as<MatMul>()->transposeA),
                                   matrices(scoring.inputs[1], scoring.op.as<MatMul>()->transposeB),
                                   matrices(mixing.inputs[1], mixing.op.as<MatMul>()->transposeB)};

    // Heads are joined next, which takes no copy if each position's heads lie side by side.
    TensorBuffer result = compiler.store.allocate(dims, Form::Plain, DType::Float32);
    if (dims.size() == 4) result.layout.strides = {dims[1] * dims[2] * dims[3], dims[3], dims[1] * dims[3], 1};
    compiler.store.define(mixing.outputs[0], result);
    operands.emplace_back(result.place, result.layout, batch);

    SlotId flowing = scoring.outputs[0];
    for (const InstructionId id :
         std::span(unit.instructions).subspan(unit.head + 1, unit.instructions.size() - unit.head - 3)) {
        const SlotId other = otherInput(compiler.at(id), flowing);
        if (isFn(compiler.at(id), Fn::Add)) {
            const TensorBuffer mask = compiler.store.fetch(other, Form::Plain, id);
            operands.emplace_back(mask.place, mask.layout, batch);
        } else {
            const auto factor = float(compiler.program.evaluate(other).item());
            scale *= isFn(compiler.at(id), Fn::Mul) ? factor : 1 / factor;
        }
        flowing = compiler.at(id).outputs[0];
    }

    // The scores of a block of queries stay in the cache from the first product to the second.
    const int64_t queries = dims.end()[-2];
    const int64_t keys = compiler.program.dims(flowing).back();
    const int64_t depth = compiler.program.dims(scoring.inputs[1]).end()[scoring.op.as<MatMul>()->transposeB ? -1 : -2];
    const int64_t blockRows = std::min(queries, std::max<int64_t>(64, 65536 / keys));
    const int64_t blocks = (queries + blockRows - 1) / blockRows;
    const int64_t tasks = product(batch) * blocks;
    const int64_t workers = std::min<int64_t>(threadCount(), tasks);
    std::vector<HostPlan::Place> places{compiler.plan.allocate(workers * blockRows * keys * int64_t(sizeof(float)))};
    for (const Matrices& operand : operands) places.push_back(operand.place);

    compiler.plan.addStep(
        compiler.stepFor(unit.instructions), scoring.origin, places, [=, &plan = compiler.plan]() mutable {
            for (Matrices& operand : operands) operand.data = reinterpret_cast<float*>(plan.address(operand.place));
            return [=, scratch = reinterpret_cast<float*>(plan.address(places[0])), width = dims.back()] {
                const Matrices& q = operands[0];
                const Matrices& k = operands[1];
                const Matrices& v = operands[2];
                const Matrices& out = operands[3];
                parallelFor(workers, tasks * blockRows * keys * 8, [&](int64_t worker, int64_t endWorker) {
                    float* const scores = scratch + worker * blockRows * keys;
                    for (int64_t task = tasks * worker / workers; task < tasks * endWorker / workers; ++task) {
                        const int64_t matrix = task / blocks;
                        const int64_t row = task % blocks * blockRows;
                        const int64_t rows = std::min(blockRows, queries - row);
                        gemm({rows, keys, depth, q.isTransposed(), k.isTransposed(), false, q.leading(), k.leading()},
                             q.row(matrix, row), k.row(matrix), scores);
                        const RowBias<float> bias{scale, operands.size() > 4 ? operands[4].row(matrix, row) : nullptr,
                                                  operands.back().rowStride};
                        softmaxRows(scores, scores, rows, keys, false, bias);
                        gemm({rows, width, keys, false, v.isTransposed(), false, 0, v.leading(), out.rowStride}, scores,
                             v.row(matrix), out.row(matrix, row));
                    }
                });
            };
        });
}

}  // namespace kerf::onednn
