#include "engine/ir/ops/pool.h"

#include <limits>
#include <utility>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/kernels/window_runs.h"

namespace kerf {
namespace {

/// How many taps of the window at each position count towards an average.
Ints tapCounts(Window window, Ints plane, const Ints& positions, bool countPadding) {
    for (int axis = 0; countPadding && axis < window.rank(); ++axis) {
        plane[axis] += (std::exchange(window.padsBefore[axis], 0) + window.padsAfter[axis]).value();
    }
    Ints counts(product(positions));
    const WindowRuns runs(window, plane, positions);
    for (const WindowRuns::Run& run : runs.all()) {
        for (int64_t i = 0; i < run.count; ++i) ++counts[run.position + i];
    }
    return counts;
}

void findMaxima(const Tensor& input, const WindowRuns& runs, const Tensor& output) {
    const Tensor x = input.cast(DType::Float64);
    const int64_t inPlane = product(spatialDims(x.dims()));
    const int64_t outPlane = product(spatialDims(output.dims()));
    std::ranges::fill(output.span<int64_t>(), -1);
    for (int64_t plane = 0; plane < x.dim(0) * x.dim(1); ++plane) {
        const double* in = x.data<double>() + plane * inPlane;
        for (const WindowRuns::Run& run : runs.all()) {
            for (int64_t i = 0; i < run.count; ++i) {
                int64_t& best = output.data<int64_t>()[plane * outPlane + run.position + i];
                const int64_t source = run.source + i * runs.stride();
                if (best < 0 || in[source] > in[best]) best = source;
            }
        }
    }
}

}  // namespace

TensorType Pool::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    require(x.rank() == window.rank() + 2, "input {} does not fit a kernel of {}", x.shape, window.kernel);
    Shape shape{x.shape[0], x.shape[1]};
    shape.insert(shape.end(), window.outputSize.begin(), window.outputSize.end());
    return kind == Kind::ArgMax ? TensorType{DType::Int64, shape} : x.withShape(shape);
}

void Pool::run(Inputs inputs, Outputs outputs) const {
    const Ints plane = spatialDims(inputs[0].dims());
    const Ints positions = spatialDims(outputs[0].dims());
    const WindowRuns runs(window, plane, positions);
    if (kind == Kind::ArgMax) return findMaxima(inputs[0], runs, outputs[0]);
    const bool averages = kind == Kind::Average || kind == Kind::AverageWithPadding;
    const Ints counts = averages ? tapCounts(window, plane, positions, kind == Kind::AverageWithPadding) : Ints();
    const int64_t inPlane = product(plane);
    const int64_t outPlane = product(positions);
    compute(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        using Limits = std::numeric_limits<T>;
        const T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
        parallelFor(x.dim(0) * x.dim(1), outPlane * window.volume(), [&](int64_t begin, int64_t end) {
            for (int64_t index = begin; index < end; ++index) {
                T* totals = out + index * outPlane;
                std::fill_n(totals, outPlane, kind == Kind::Max ? lowest : 0);
                for (const WindowRuns::Run& run : runs.all()) {
                    reduceInto(kind == Kind::Max ? Reduce::Kind::Max : Reduce::Kind::Sum, totals + run.position,
                               x.data<T>() + index * inPlane + run.source, run.count, runs.stride());
                }
                for (size_t i = 0; i < counts.size(); ++i) totals[i] /= T(std::max<int64_t>(counts[i], 1));
            }
        });
    });
}

}  // namespace kerf
