#include "engine/ir/ops/matmul.h"

#include <utility>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/gemm.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/movement.h"

namespace kerf {

TensorType MatMul::infer(TypeSpan inputs) const {
    const Shape& a = inputs[0].shape;
    const Shape& b = inputs[1].shape;
    require(a.size() >= 2 && b.size() >= 2, "cannot multiply {} by {}: both must be matrices", a, b);
    require(inputs[0].dtype == inputs[1].dtype, "cannot multiply {} by {}", inputs[0], inputs[1]);
    const Dim& columns = a.end()[transposeA ? -2 : -1];
    const Dim& rows = b.end()[transposeB ? -1 : -2];
    require(mayEqual(columns, rows), "cannot multiply {} by {}: the first has {} features and the second takes {}", a,
            b, columns, rows);
    Shape shape = broadcastShapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    shape.push_back(a.end()[transposeA ? -1 : -2]);
    shape.push_back(b.end()[transposeB ? -2 : -1]);
    if (inputs.size() > 2) {
        require(shape.size() == 2 && inputs[2].dtype == inputs[0].dtype && mayEqual(inputs[2].elements(), shape[1]),
                "bias {} does not fit a product of {}", inputs[2], shape);
    }
    return {inputs[0].dtype, shape};
}

Dim MatMul::flops(TypeSpan inputs, TypeSpan outputs) const {
    return outputs[0].elements() * (inputs[1].shape.end()[transposeB ? -1 : -2] * 2 + (inputs.size() > 2 ? 1 : 0));
}

void MatMul::run(Inputs inputs, Outputs outputs) const {
    const Tensor& y = outputs[0];
    GemmShape shape{y.dim(-2), y.dim(-1), inputs[1].dim(transposeB ? -1 : -2), transposeA, transposeB};
    const auto leading = [](const Tensor& tensor) { return Ints(tensor.dims().begin(), tensor.dims().end() - 2); };
    const Ints batch = leading(y);
    const Ints stridesA = broadcastStrides(leading(inputs[0]), batch);
    const Ints stridesB = broadcastStrides(leading(inputs[1]), batch);
    int64_t count = product(batch);
    // Against one matrix, the whole batch is one tall product.
    if (!transposeA && product(leading(inputs[1])) == 1) shape.m *= std::exchange(count, 1);

    compute(y, [&]<class T>(T* out) {
        const Tensor a = inputs[0].cast(dtypeOf<T>());
        const Tensor b = inputs[1].cast(dtypeOf<T>());
        parallelFor(count, shape.m * shape.n * shape.k / 8, [&](int64_t begin, int64_t end) {
            for (int64_t item = begin; item < end; ++item) {
                int64_t matrixA = 0;
                int64_t matrixB = 0;
                int64_t rest = item;
                for (int axis = int(batch.size()) - 1; axis >= 0; rest /= batch[axis--]) {
                    matrixA += rest % batch[axis] * stridesA[axis];
                    matrixB += rest % batch[axis] * stridesB[axis];
                }
                gemm(shape, a.data<T>() + matrixA * shape.m * shape.k, b.data<T>() + matrixB * shape.k * shape.n,
                     out + item * shape.m * shape.n);
            }
        });
        if (inputs.size() < 3) return;
        const Tensor bias = inputs[2].cast(dtypeOf<T>());
        for (int64_t row = 0; row < shape.m; ++row) addScaled<T>(out + row * shape.n, 1, bias.data<T>(), shape.n);
    });
}

}  // namespace kerf
