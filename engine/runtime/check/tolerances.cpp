#include "engine/runtime/check/tolerances.h"

namespace kerf {
namespace {

struct Tolerance {
    double kernel;
    double net;
};

/// A kernel may be off by a few units in the last place. That of float32 leaves room for Winograd's convolution.
constexpr Tolerance float32{2e-5, 1e-3};
constexpr Tolerance float16{4e-3, 3e-2};  ///< Also tf32, which has as many digits.
constexpr Tolerance bfloat16{3e-2, 0.15};

}  // namespace

double kernelTolerance(DType type, Precision precision) {
    if (!isFloat(type)) return 0;
    if (type == DType::BFloat16 || precision == Precision::Bf16) return bfloat16.kernel;
    return type == DType::Float16 || precision != Precision::Fp32 ? float16.kernel : float32.kernel;
}

double netTolerance(DType type, Precision precision) {
    if (precision == Precision::Bf16) return bfloat16.net;
    return precision != Precision::Fp32 || isNarrowFloat(type) ? float16.net : float32.net;
}

std::vector<double> netTolerances(const Shapes& shapes, Precision precision) {
    const Graph& graph = *shapes.graph;
    std::vector tolerances(graph.values.size(), netTolerance(DType::Float32, precision));
    for (const Node& node : graph.nodes) {
        double upstream = 0;
        for (const ValueId read : node.reads()) upstream = std::max(upstream, tolerances[read]);
        for (const ValueId output : node.outputs) {
            if (output == noValue || shapes.isConstant(output)) continue;
            const TensorType* type = shapes.type(output);
            tolerances[output] = std::max(upstream, netTolerance(type ? type->dtype : DType::Float32, precision));
        }
    }
    return tolerances;
}

double deviceTolerance(DType outputType, double ofNet) { return outputType == DType::BFloat16 ? bfloat16.net : ofNet; }

double absoluteTolerance(double tolerance) { return std::max(tolerance * tolerance, 4e-6); }

}  // namespace kerf
