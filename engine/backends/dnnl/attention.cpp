#include "engine/backends/dnnl/compiler.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/gemm.h"
#include "engine/ir/ops/kernels/rows.h"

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

void addAttention(Compiler& compiler, const FusionGroup& group, const AttentionMatch& match) {
    const Ints dims = compiler.program.dims(match.result);
    const Ints batch(dims.begin(), dims.end() - 2);
    std::vector<Matrices> operands;
    for (const auto& [slot, transposed] : {match.queries, match.keys, match.values}) {
        TensorBuffer buffer = compiler.store.find(slot);
        if (buffer.dtype != DType::Float32 || !suitsProduct(buffer.layout))
            buffer = compiler.store.fetch(slot, Form::Plain, group.head);
        operands.emplace_back(buffer.place, transposed ? buffer.layout.withLastAxesSwapped() : buffer.layout, batch);
    }

    // Heads are joined next, which takes no copy if each position's heads lie side by side.
    TensorBuffer result = compiler.store.allocate(dims, Form::Plain, DType::Float32);
    if (dims.size() == 4) result.layout.strides = {dims[1] * dims[2] * dims[3], dims[3], dims[1] * dims[3], 1};
    compiler.store.define(match.result, result);
    operands.emplace_back(result.place, result.layout, batch);
    if (match.mask != noSlot) {
        const TensorBuffer mask = compiler.store.fetch(match.mask, Form::Plain, group.head);
        operands.emplace_back(mask.place, mask.layout, batch);
    }

    // The scores of a block of queries stay in the cache from the first product to the second.
    const int64_t queries = dims.end()[-2];
    const int64_t keys = compiler.program.dims(match.scores).back();
    const int64_t depth = compiler.program.dims(match.keys.slot).end()[match.keys.transposed ? -1 : -2];
    const auto scale = float(match.scale);
    const int64_t blockRows = std::min(queries, std::max<int64_t>(64, 65536 / keys));
    const int64_t blocks = (queries + blockRows - 1) / blockRows;
    const int64_t tasks = product(batch) * blocks;
    const int64_t workers = std::min<int64_t>(threadCount(), tasks);
    std::vector<HostPlan::Place> places{compiler.plan.allocate(workers * blockRows * keys * int64_t(sizeof(float)))};
    for (const Matrices& operand : operands) places.push_back(operand.place);

    compiler.plan.addStep(
        compiler.stepFor(group.instructions), compiler.at(group.head).origin, places,
        [=, &plan = compiler.plan]() mutable {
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
