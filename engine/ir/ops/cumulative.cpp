#include "engine/ir/ops/cumulative.h"

#include <cmath>
#include <utility>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/wrapping.h"

namespace kerf {
namespace {

template <class T>
T accumulated(Cumulative::Kind kind, T total, T element) {
    if (kind == Cumulative::Kind::Sum) return wrappingSum(total, element);
    if (kind == Cumulative::Kind::Product) return wrappingProduct(total, element);
    // Equal infinities have no difference.
    const double gap = total == element ? 0 : std::abs(double(total) - double(element));
    return T(std::max(total, element) + std::log1p(std::exp(-gap)));
}

}  // namespace

TensorType Cumulative::infer(TypeSpan inputs) const {
    require(axis >= 0 && axis < inputs[0].rank(), "axis {} is out of range for {}", axis, inputs[0]);
    require(kind != Kind::LogSumExp || isFloat(inputs[0].dtype), "needs floats, not {}", inputs[0]);
    return inputs[0];
}

void Cumulative::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), axis);
    compute(outputs[0], [&]<class T>(T* out) {
        const Tensor wide = inputs[0].cast(dtypeOf<T>());
        const T* x = wide.data<T>();
        const T identity = kind == Kind::LogSumExp ? -std::numeric_limits<T>::infinity() : T(kind == Kind::Product);
        parallelFor(split.outer, split.length * split.inner, [&](int64_t begin, int64_t end) {
            std::vector<T> totals;
            for (int64_t outer = begin; outer < end; ++outer) {
                totals.assign(split.inner, identity);
                for (int64_t step = 0; step < split.length; ++step) {
                    const int64_t row =
                        (outer * split.length + (reverse ? split.length - 1 - step : step)) * split.inner;
                    for (int64_t i = 0; i < split.inner; ++i) {
                        const T before = std::exchange(totals[i], accumulated(kind, totals[i], x[row + i]));
                        out[row + i] = exclusive ? before : totals[i];
                    }
                }
            }
        });
    });
}

}  // namespace kerf
