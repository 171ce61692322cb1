#include "engine/backends/cuda/blas.h"

#include <cublasLt.h>

namespace kerf::cuda {

using gpu::Matrix;
using gpu::Product;
using gpu::View;

struct Blas::Api {
    /// cuBLASLt's functions come with it.
    SharedLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "cuBLAS"};
    KERF_IMPORT(cublasCreate_v2);
    KERF_IMPORT(cublasDestroy_v2);
    KERF_IMPORT(cublasSetStream_v2);
    KERF_IMPORT(cublasSetMathMode);
    KERF_IMPORT(cublasSetWorkspace_v2);
    KERF_IMPORT(cublasLtGetVersion);
    KERF_IMPORT(cublasLtGetStatusString);
    KERF_IMPORT(cublasLtMatmulDescCreate);
    KERF_IMPORT(cublasLtMatmulDescDestroy);
    KERF_IMPORT(cublasLtMatmulDescSetAttribute);
    KERF_IMPORT(cublasLtMatrixLayoutCreate);
    KERF_IMPORT(cublasLtMatrixLayoutDestroy);
    KERF_IMPORT(cublasLtMatrixLayoutSetAttribute);
    KERF_IMPORT(cublasLtMatmulPreferenceCreate);
    KERF_IMPORT(cublasLtMatmulPreferenceDestroy);
    KERF_IMPORT(cublasLtMatmulPreferenceSetAttribute);
    KERF_IMPORT(cublasLtMatmulAlgoGetHeuristic);
    KERF_IMPORT(cublasLtMatmul);
    /// The header overloads this name, so its type is spelled out.
    using GemmBatched = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                           const void*, const void* const*, cudaDataType, int, const void* const*,
                                           cudaDataType, int, const void*, void* const*, cudaDataType, int, int,
                                           cublasComputeType_t, cublasGemmAlgo_t);
    GemmBatched gemmBatched = reinterpret_cast<GemmBatched>(library.symbol("cublasGemmBatchedEx"));

    Owned<cublasHandle_t, cublasStatus_t> handle{nullptr, cublasDestroy_v2};
    CUstream stream = nullptr;

    /// A cuBLAS handle holds one of cuBLASLt, and may be cast to it.
    cublasLtHandle_t ltHandle() const { return reinterpret_cast<cublasLtHandle_t>(handle.get()); }
    void check(cublasStatus_t status) const {
        if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS failed: {}", cublasLtGetStatusString(status));
    }
};

namespace {

using Api = Blas::Api;

/// What NVIDIA advises for Hopper; earlier GPUs need less.
constexpr int64_t maxWorkspace = int64_t{32} << 20;
constexpr int maxAlgorithms = 16;

enum Position { A, B, C, Bias, Residual };

cudaDataType dataTypeOf(DType storage) {
    switch (storage) {
    case DType::Float16: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float64: return CUDA_R_64F;
    default: return CUDA_R_32F;
    }
}

cublasComputeType_t computeTypeOf(const Product& product) {
    if (product.c.storage == DType::Float64) return CUBLAS_COMPUTE_64F;
    const bool tf32 = product.c.storage == DType::Float32 && product.precision == Precision::Tf32;
    return tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasOperation_t operationOn(const View& view) { return Matrix::of(view)->transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

/// alpha or beta, in the type that the product is computed in.
Tensor factor(const Product& product, double value) {
    return Tensor::scalar(value, gpu::registerType(product.c.storage));
}

/// A product in cuBLASLt's terms. That is column-major, so it works out the transpose of c, as b' * a'. It takes one
/// batch axis, the innermost; each combination of the others is a call.
class StridedProduct {
public:
    StridedProduct(const Api& api, const Product& product)
        : m_api(api),
          m_alpha(factor(product, product.scale)),
          m_beta(factor(product, product.epilogue.residual ? 1 : 0)),
          m_sides{sideOf(product.a), sideOf(product.b), sideOf(product.c)} {
        cublasLtMatmulDesc_t description = nullptr;
        api.check(api.cublasLtMatmulDescCreate(&description, computeTypeOf(product), dataTypeOf(m_alpha.dtype())));
        m_description.reset(description);
        describe(CUBLASLT_MATMUL_DESC_TRANSA, operationOn(product.b));
        describe(CUBLASLT_MATMUL_DESC_TRANSB, operationOn(product.a));
        describe(CUBLASLT_MATMUL_DESC_EPILOGUE,
                 product.epilogue.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
        const std::optional<View>& residual = product.epilogue.residual;
        m_residualAlignment = residual ? alignmentOf({residual->at.offset}, residual->storage) : m_sides[C].alignment;
    }

    size_t callCount() const { return m_sides[C].steps.size(); }

    std::vector<cublasLtMatmulHeuristicResult_t> suggestions() const {
        cublasLtMatmulPreference_t preference = nullptr;
        m_api.check(m_api.cublasLtMatmulPreferenceCreate(&preference));
        const Owned<cublasLtMatmulPreference_t, cublasStatus_t> owner(preference,
                                                                      m_api.cublasLtMatmulPreferenceDestroy);
        const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
            m_api.check(m_api.cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof value));
        };
        prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{maxWorkspace});
        // Partial sums are never rounded to 16 bits.
        prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, m_sides[B].alignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, m_sides[A].alignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, m_residualAlignment);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, m_sides[C].alignment);

        std::vector<cublasLtMatmulHeuristicResult_t> results(maxAlgorithms);
        int count = 0;
        const cublasStatus_t status =
            m_api.cublasLtMatmulAlgoGetHeuristic(m_api.ltHandle(), m_description.get(), layout(B), layout(A), layout(C),
                                                 layout(C), preference, maxAlgorithms, results.data(), &count);
        results.resize(status == CUBLAS_STATUS_SUCCESS ? count : 0);
        std::erase_if(results, [](const auto& result) { return result.state != CUBLAS_STATUS_SUCCESS; });
        return results;
    }

    void enqueue(const cublasLtMatmulHeuristicResult_t& choice, const Operands& operands) const {
        if (operands.tensors[Bias]) describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.tensors[Bias]);
        for (size_t call = 0; call < callCount(); ++call) {
            const auto at = [&](Position side) {
                return static_cast<char*>(operands.tensors[side]) + m_sides[side].steps[call];
            };
            const void* addend = operands.tensors[Residual] ? operands.tensors[Residual] : at(C);
            m_api.check(m_api.cublasLtMatmul(m_api.ltHandle(), m_description.get(), m_alpha.raw(), at(B), layout(B),
                                             at(A), layout(A), m_beta.raw(), addend, layout(C), at(C), layout(C),
                                             &choice.algo, operands.workspace, choice.workspaceSize, m_api.stream));
        }
    }

private:
    struct Side {
        Owned<cublasLtMatrixLayout_t, cublasStatus_t> layout;
        Ints steps;  ///< Bytes from the first element to that of each call.
        uint32_t alignment;
    };

    Side sideOf(const View& view) const {
        const Matrix matrix = *Matrix::of(view);
        const auto dims = std::span(view.dims).last<3>();
        cublasLtMatrixLayout_t layout = nullptr;
        m_api.check(m_api.cublasLtMatrixLayoutCreate(&layout, dataTypeOf(view.storage), dims[matrix.transposed ? 1 : 2],
                                                     dims[matrix.transposed ? 2 : 1], matrix.leadingDimension));
        Side side{{layout, m_api.cublasLtMatrixLayoutDestroy}, startsOf(view, view.rank() - 3), 0};
        side.alignment = alignmentOf(side.steps, view.storage);
        for (int64_t& step : side.steps) step = (step - view.at.offset) * elementSize(view.storage);
        const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
            m_api.check(m_api.cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof value));
        };
        if (dims[0] > 1) {
            set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t(dims[0]));
            set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, view.at.strides[view.rank() - 3]);
        }
        return side;
    }

    template <class T>
    void describe(cublasLtMatmulDescAttributes_t name, T value) const {
        m_api.check(m_api.cublasLtMatmulDescSetAttribute(m_description.get(), name, static_cast<const void*>(&value),
                                                         sizeof(T)));
    }
    cublasLtMatrixLayout_t layout(Position side) const { return m_sides[side].layout.get(); }

    const Api& m_api;
    Tensor m_alpha, m_beta;
    std::array<Side, 3> m_sides;
    uint32_t m_residualAlignment;
    Owned<cublasLtMatmulDesc_t, cublasStatus_t> m_description{nullptr, m_api.cublasLtMatmulDescDestroy};
};

/// One call for any number of batch axes, from a table of pointers. cuBLAS takes those to be aligned without looking.
std::optional<Algorithm> fromTable(const Api& api, const Product& product) {
    const int batchAxes = product.c.rank() - 2;
    for (const View* view : {&product.a, &product.b, &product.c}) {
        if (alignmentOf(startsOf(*view, batchAxes), view->storage) < 16) return std::nullopt;
    }
    const auto enqueue = [&api, product, batchAxes](const Operands& operands) {
        const Ints& dims = product.c.dims;
        const int64_t count = kerf::product(std::span(dims).first(batchAxes));
        const cudaDataType type = dataTypeOf(product.c.storage);
        const auto leading = [](const View& view) { return int(Matrix::of(view)->leadingDimension); };
        // With no workspace of ours, cuBLAS would allocate one within the graph.
        api.check(api.cublasSetWorkspace_v2(api.handle.get(), operands.workspace, maxWorkspace));
        api.check(api.gemmBatched(api.handle.get(), operationOn(product.b), operationOn(product.a), int(dims.back()),
                                  int(dims[batchAxes]), int(product.a.dims.back()),
                                  factor(product, product.scale).raw(), operands.matrices + B * count, type,
                                  leading(product.b), operands.matrices + A * count, type, leading(product.a),
                                  factor(product, 0).raw(), operands.matrices + C * count, type, leading(product.c),
                                  int(count), computeTypeOf(product), CUBLAS_GEMM_DEFAULT));
    };
    return Algorithm{maxWorkspace, enqueue, true};
}

std::vector<Algorithm> algorithmsFor(const Api& api, const Product& product) {
    constexpr size_t maxCallsWorthTrying = 16;
    std::vector<Algorithm> algorithms;
    const auto strided = std::make_shared<const StridedProduct>(api, product);
    if (strided->callCount() > 1) {
        if (std::optional<Algorithm> table = fromTable(api, product)) algorithms.push_back(*table);
        if (!algorithms.empty() && strided->callCount() > maxCallsWorthTrying) return algorithms;
    }
    for (const cublasLtMatmulHeuristicResult_t& choice : strided->suggestions()) {
        algorithms.push_back({int64_t(choice.workspaceSize),
                              [strided, choice](const Operands& operands) { strided->enqueue(choice, operands); }});
    }
    return algorithms;
}

}  // namespace

Blas::Blas() : m_api(std::make_unique<Api>()) {}

Blas::~Blas() = default;

std::string Blas::version() const {
    const size_t version = m_api->cublasLtGetVersion();
    return fmt::format("cuBLAS {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

gpu::CommandPtr Blas::product(const Product& product, const Context& context, Tuner& tuner) {
    const gpu::Epilogue& epilogue = product.epilogue;
    if (!epilogue.empty() && product.c.rank() > 3) return nullptr;
    if (epilogue.bias && kerf::product(epilogue.bias->dims) != product.c.dims.back()) return nullptr;
    // Algorithms are chosen before the bias has an address, and cuBLAS then takes it to be fully aligned.
    if (epilogue.bias && epilogue.bias->at.offset != 0) return nullptr;
    if (!m_api->handle) {
        cublasHandle_t handle = nullptr;
        m_api->check(m_api->cublasCreate_v2(&handle));
        m_api->handle.reset(handle);
        m_api->stream = context.stream();
        m_api->check(m_api->cublasSetStream_v2(handle, context.stream()));
        // Otherwise the batched call may add partial sums in 16 bits.
        m_api->check(m_api->cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    }
    const std::string work = fmt::format("{} product in {} times {}", version(), product.precision, product.scale);
    return tuner.fastest(work, {product.a, product.b, product.c, epilogue.bias, epilogue.residual},
                         [&] { return algorithmsFor(*m_api, product); });
}

}  // namespace kerf::cuda
