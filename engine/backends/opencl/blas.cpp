#include "engine/backends/opencl/blas.h"

#include "engine/base/text.h"

namespace kerf::opencl {
namespace {

using namespace gpu;

/// A product that would need more is done in blocks.
constexpr int64_t maxScratchBytes = int64_t{256} << 20;

struct GemmSize {
    int64_t m, n, k;
};

struct Operand {
    View view;
    Matrix matrix = *Matrix::of(view);
    int64_t batchStride = view.at.strides[view.rank() - 3];
    cl_mem memory = nullptr;
    Ints starts{};  ///< Of each strided batch of matrices.

    CLBlastTranspose transpose() const { return matrix.transposed ? CLBlastTransposeYes : CLBlastTransposeNo; }
    int64_t offsetOf(int64_t row, int64_t column) const {
        return matrix.transposed ? column * matrix.leadingDimension + row : row * matrix.leadingDimension + column;
    }
};

bool isAddressable(const View& view) {
    int64_t last = view.at.offset;
    for (int axis = 0; axis < view.rank(); ++axis) last += (view.dims[axis] - 1) * view.at.strides[axis];
    return last < std::numeric_limits<int32_t>::max();
}

}  // namespace

/// CLBlast has one kernel for small matrices and another, with a scratch buffer, for large ones. Its strided batched
/// GEMM ignores offsets and batch strides in the second, so large matrices go through its plain GEMM, one at a time.
class Blas::Multiplication final : public Command {
public:
    Multiplication(Blas& blas, const Product& product)
        : m_blas(blas),
          m_scale(product.scale),
          m_a{product.a},
          m_b{product.b},
          m_c{product.c},
          m_batch(product.c.dims.end()[-3]),
          m_size{product.c.dims.end()[-2], product.c.dims.back(), product.a.dims.back()} {}

    void bind(std::span<const Address> buffers, Address /*workspace*/) override {
        for (Operand* operand : {&m_a, &m_b, &m_c}) {
            View view = operand->view;
            view.at.offset += buffers[view.buffer].offset / elementSize(view.storage);
            operand->memory = handleOf(buffers[view.buffer].memory);
            operand->starts = startsOf(view, view.rank() - 3);
        }
        if (scratchBytesFor(m_size) > 0) chooseBlock();
    }

    void enqueue() override {
        const BlasApi& api = m_blas.m_api;
        for (size_t i = 0; i < m_c.starts.size(); ++i) {
            if (!m_block) {
                isDouble() ? enqueueBatch(api.CLBlastDgemmStridedBatched, i)
                           : enqueueBatch(api.CLBlastSgemmStridedBatched, i);
                continue;
            }
            for (int64_t matrix = 0; matrix < m_batch; ++matrix) {
                isDouble() ? enqueueBlocks(api.CLBlastDgemmWithTempBuffer, i, matrix)
                           : enqueueBlocks(api.CLBlastSgemmWithTempBuffer, i, matrix);
            }
        }
    }

private:
    bool isDouble() const { return m_c.view.storage == DType::Float64; }

    /// 0 where CLBlast takes the matrices for small. Offsets of 1 make it count a copy of every operand.
    int64_t scratchBytesFor(const GemmSize& size) const {
        const auto query =
            isDouble() ? m_blas.m_api.CLBlastDGemmTempBufferSize : m_blas.m_api.CLBlastSGemmTempBufferSize;
        cl_command_queue commands = m_blas.m_queue.commands.get();
        size_t bytes = 0;
        check(query(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, size.m, size.n, size.k, 1, size.k, 1,
                    size.n, 1, size.n, &commands, &bytes),
              "size a product with CLBlast");
        return int64_t(bytes);
    }

    void chooseBlock() {
        // The query leaves out that some kernels pad the depth further, to a multiple of their KREG parameter.
        const auto padded = [](GemmSize size) { return GemmSize{size.m, size.n, (size.k + 31) / 32 * 32}; };
        const int64_t limit = std::min(maxScratchBytes, m_blas.m_queue.maxBufferBytes());
        GemmSize block = m_size;
        while (scratchBytesFor(padded(block)) > limit) {
            int64_t& longest = block.m >= std::max(block.n, block.k) ? block.m : block.n >= block.k ? block.n : block.k;
            longest = (longest + 1) / 2;
        }
        m_blas.reserveScratch(scratchBytesFor(padded(block)));
        m_block = block;
    }

    template <class Gemm>
    void enqueueBatch(Gemm gemm, size_t batch) const {
        cl_command_queue commands = m_blas.m_queue.commands.get();
        const int64_t cStride = std::max<int64_t>(m_c.batchStride, 1);  // CLBlast refuses 0 even for one product.
        check(gemm(CLBlastLayoutRowMajor, m_a.transpose(), m_b.transpose(), m_size.m, m_size.n, m_size.k, m_scale,
                   m_a.memory, m_a.starts[batch], m_a.matrix.leadingDimension, m_a.batchStride, m_b.memory,
                   m_b.starts[batch], m_b.matrix.leadingDimension, m_b.batchStride, 0, m_c.memory, m_c.starts[batch],
                   m_c.matrix.leadingDimension, cStride, m_batch, &commands, nullptr),
              "multiply matrices with CLBlast");
    }

    template <class Gemm>
    void enqueueBlocks(Gemm gemm, size_t batch, int64_t matrix) const {
        cl_command_queue commands = m_blas.m_queue.commands.get();
        const auto at = [&](const Operand& operand, int64_t row, int64_t column) {
            return operand.starts[batch] + matrix * operand.batchStride + operand.offsetOf(row, column);
        };
        const auto [m, n, k] = m_size;
        for (int64_t row = 0; row < m; row += m_block->m) {
            for (int64_t column = 0; column < n; column += m_block->n) {
                for (int64_t depth = 0; depth < k; depth += m_block->k) {
                    check(gemm(CLBlastLayoutRowMajor, m_a.transpose(), m_b.transpose(), std::min(m_block->m, m - row),
                               std::min(m_block->n, n - column), std::min(m_block->k, k - depth), m_scale, m_a.memory,
                               at(m_a, row, depth), m_a.matrix.leadingDimension, m_b.memory, at(m_b, depth, column),
                               m_b.matrix.leadingDimension, depth == 0 ? 0 : 1, m_c.memory, at(m_c, row, column),
                               m_c.matrix.leadingDimension, &commands, nullptr, handleOf(m_blas.m_scratch.get())),
                          "multiply matrices with CLBlast");
                }
            }
        }
    }

    Blas& m_blas;
    float m_scale;
    Operand m_a, m_b, m_c;
    int64_t m_batch;
    GemmSize m_size;
    std::optional<GemmSize> m_block;  ///< Of one call of the plain GEMM. None for small matrices.
};

CommandPtr Blas::product(const Product& product) {
    if (!isAddressable(product.a) || !isAddressable(product.b) || !isAddressable(product.c)) return nullptr;
    return std::make_unique<Multiplication>(*this, product);
}

void Blas::reserveScratch(int64_t bytes) {
    if (m_scratch && bytes <= m_scratchBytes) return;
    std::unique_ptr<Memory> larger = m_queue.allocate(bytes);
    require(larger != nullptr, "opencl is out of memory: it cannot give another {}", formatBytes(double(bytes)));
    m_scratch = std::move(larger);
    m_scratchBytes = bytes;
}

}  // namespace kerf::opencl
