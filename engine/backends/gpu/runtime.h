#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/backends/gpu/kernel.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/pool.h"
#include "engine/runtime/instruction_device.h"

namespace kerf::gpu {

/// Every buffer starts at a multiple of this many bytes.
constexpr int64_t bufferAlignment = 256;

/// An allocation on the device. It must not outlive its Runtime.
class Memory {
public:
    virtual ~Memory() = default;
};

struct Address {
    const Memory* memory = nullptr;
    int64_t offset = 0;  ///< In bytes.
};

/// A kernel launch or a library call.
class Command {
public:
    virtual ~Command() = default;
    virtual int64_t workspaceBytes() const { return 0; }
    /// Called once, when memory has been planned; `buffers` is by BufferId. It may run trials that overwrite its
    /// result.
    virtual void bind(std::span<const Address> buffers, Address workspace) = 0;
    virtual void enqueue() = 0;
};

using CommandPtr = std::unique_ptr<Command>;

struct Transfer {
    Address address;
    int64_t bytes;
};

/// All that one run does, in order. A step that needs no work has a null command.
struct Script {
    std::vector<Transfer> uploads;
    std::vector<CommandPtr> commands;
    std::vector<Transfer> downloads;
};

class Player {
public:
    virtual ~Player() = default;
    /// `times` is empty, or gets the time of each upload, command and download.
    virtual void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) = 0;
};

/// What a library does to its result before storing it: result + bias + residual.
struct Epilogue {
    std::optional<View> bias{};      ///< Dense; one element for each column, or output channel.
    std::optional<View> residual{};  ///< Laid out as the result is.

    bool empty() const { return !bias && !residual; }
};

/// c = scale * a * b. The views have one storage type, the same batch axes (at least one) and no negative strides.
/// Each is a Matrix, c is not transposed, and none is empty.
struct Product {
    View a, b, c;
    float scale = 1;
    Epilogue epilogue{};
    Precision precision = Precision::Fp32;
};

/// The last two axes of a view, as BLAS describes a row-major matrix.
struct Matrix {
    bool transposed;
    int64_t leadingDimension;

    static std::optional<Matrix> of(const View& view);
};

/// The position of the first element for each combination of the view's first `axes` axes.
Ints startsOf(const View& view, int axes);

/// Whether padding both sides as the first would give the same result.
bool padsEvenly(const Window& window, const Ints& inputDims);

/// The views are dense, in one order and of one storage type. The padding is the same on both sides.
struct Convolution {
    Conv op;
    View x, weight, y;
    Epilogue epilogue{};
    Precision precision = Precision::Fp32;
    bool transposed = false;  ///< It is the ConvTranspose of that window and groups.
};

/// What differs between CUDA and OpenCL. One thread at a time uses it. Failures are Errors.
class Runtime {
public:
    struct Traits {
        std::string name;
        int groupSize;
        bool hasFloat64;
        bool hasHalfProducts;
        bool fusesEpilogues;
        /// For a driver that would promise more memory than the device has.
        int64_t memoryBytes = INT64_MAX;
        int64_t maxBufferBytes = INT64_MAX;
        /// Tensors share a buffer only up to this size.
        int64_t maxArenaBytes = INT64_MAX;
    };

    virtual ~Runtime() = default;
    virtual const Traits& traits() const = 0;
    /// Comes before any other call, and before memory and commands are freed, on each thread that does so.
    virtual void attachThread() noexcept {}

    /// Filled with zeros. Null if the device has not that much memory to give.
    virtual std::unique_ptr<Memory> allocate(int64_t bytes) = 0;
    virtual void write(const Memory& memory, const Tensor& tensor) = 0;
    /// Compiles those that it has not seen yet, and gives a launch for each.
    virtual std::vector<CommandPtr> launches(std::span<const Kernel> kernels) = 0;
    virtual std::unique_ptr<Player> player(Script script) = 0;

    /// Null if its library has no way, as may be with an epilogue.
    virtual CommandPtr product(const Product& product) = 0;
    /// The order in which its library wants the tensors of this convolution. None if it is better done another way.
    virtual std::optional<AxisOrder> convolutionOrder(const Convolution& /*shapes*/) const { return std::nullopt; }
    /// These give null where the library has nothing suitable.
    virtual CommandPtr convolution(const Convolution& /*convolution*/) { return nullptr; }
    virtual CommandPtr pool(const Pool& /*op*/, const View& /*x*/, const View& /*y*/) { return nullptr; }
    virtual CommandPtr lrn(const Lrn& /*op*/, const View& /*x*/, const View& /*y*/) { return nullptr; }
};

/// A Device that plans, fuses and runs segments on `runtime`.
std::shared_ptr<const InstructionDevice> deviceOn(std::unique_ptr<Runtime> runtime);

}  // namespace kerf::gpu
