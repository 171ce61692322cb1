#include "engine/ir/graph/tensor.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "engine/base/limits.h"
#include "engine/base/parallel.h"
#include "engine/base/platform/system.h"
#include "engine/base/text.h"
#include "engine/ir/graph/tensor_limit.h"

namespace kerf {
namespace {

std::shared_ptr<void> allocate(size_t bytes) {
    // Linux grants more memory than it has, and then kills the process, with the user's unsaved work.
    static const uint64_t maxBytes = platform::totalMemory() / 10 * 9;
    static std::atomic<uint64_t> held;
    void* const memory = held + bytes > maxBytes ? nullptr : platform::allocateAligned(bytes);
    if (!memory) fail("out of memory: it needs {}, and {} are in use", formatBytes(bytes), formatBytes(held));
    held += bytes;
    return {memory, [bytes](void* block) {
                held -= bytes;
                std::free(block);
            }};
}

}  // namespace

void checkTensorSize(DType dtype, const Ints& dims) {
    if (elementSize(dtype) > 0 && product(dims) > limits::tensorBytes / elementSize(dtype))
        fail("a tensor of {}{} is past the limit of {}", dtype, dims, formatBytes(limits::tensorBytes));
}

Tensor::Tensor(DType dtype, Ints dims, std::shared_ptr<void> storage)
    : m_dtype(dtype), m_dims(std::move(dims)), m_size(product(m_dims)), m_storage(std::move(storage)) {
    if (m_size > 0) return;
    // Kernels loop over the other axes of an empty tensor, and take their products.
    double others = 1;
    for (const int64_t dim : m_dims) others *= double(std::max<int64_t>(dim, 1));
    require(others <= INT32_MAX, "shape {} is too large, though it is empty", m_dims);
}

Tensor::Tensor(DType dtype, Ints dims) : Tensor(dtype, std::move(dims), nullptr) {
    require(elementSize(dtype) > 0, "Kerf cannot hold {} tensors", dtype);
    require(std::ranges::all_of(m_dims, [](int64_t dim) { return dim >= 0; }), "shape {} has a negative dim", m_dims);
    checkTensorSize(dtype, m_dims);
    m_storage = allocate(bytes());
}

Tensor Tensor::zeros(DType dtype, Ints dims) {
    Tensor tensor(dtype, std::move(dims));
    std::memset(tensor.raw(), 0, tensor.bytes());
    return tensor;
}

Tensor Tensor::scalar(double value, DType dtype) {
    Tensor tensor(dtype, {});
    convertElements(&value, DType::Float64, tensor.raw(), dtype, 1);
    return tensor;
}

Tensor Tensor::fromBytes(DType dtype, Ints dims, const void* bytes, size_t size) {
    const Dim needed = Dim(product(dims)) * elementSize(dtype);
    require(needed == int64_t(size), "{}{} needs {} bytes, but {} are given", dtype, dims, needed, size);
    Tensor tensor(dtype, std::move(dims));
    if (size > 0) std::memcpy(tensor.raw(), bytes, size);
    return tensor;
}

Tensor Tensor::reshaped(Ints dims) const {
    require(product(dims) == m_size, "cannot reshape {} to {}", m_dims, dims);
    return {m_dtype, std::move(dims), m_storage};
}

Tensor Tensor::cast(DType dtype) const {
    if (dtype == m_dtype) return *this;
    Tensor converted(dtype, m_dims);
    converted.assign(*this);
    return converted;
}

Tensor Tensor::clone() const { return m_dtype == DType::Handle ? *this : fromBytes(m_dtype, m_dims, raw(), bytes()); }

void Tensor::assign(const Tensor& source) const {
    require(source.size() == m_size, "cannot copy {} into {}", source.dims(), m_dims);
    if (source.raw() == raw() && source.dtype() == m_dtype) return;
    constexpr int64_t block = 1024;
    parallelFor((m_size + block - 1) / block, block / 4, [&](int64_t begin, int64_t end) {
        convertElements(source.raw() + begin * block * elementSize(source.dtype()), source.dtype(),
                        raw() + begin * block * elementSize(m_dtype), m_dtype,
                        std::min(end * block, m_size) - begin * block);
    });
}

Ints Tensor::toInts() const {
    Ints values(m_size);
    convertElements(raw(), m_dtype, values.data(), DType::Int64, m_size);
    return values;
}

std::vector<double> Tensor::toDoubles() const {
    std::vector<double> values(m_size);
    convertElements(raw(), m_dtype, values.data(), DType::Float64, m_size);
    return values;
}

double Tensor::item() const {
    require(m_size == 1, "expected one element, but got shape {}", m_dims);
    return toDoubles()[0];
}

bool Tensor::operator==(const Tensor& other) const {
    if (m_dtype != other.m_dtype || m_dims != other.m_dims) return false;
    return raw() == other.raw() || (m_dtype != DType::Handle && std::memcmp(raw(), other.raw(), bytes()) == 0);
}

Ints rowMajorStrides(const Ints& dims) {
    Ints strides(dims.size(), 1);
    for (int axis = int(dims.size()) - 2; axis >= 0; --axis) strides[axis] = strides[axis + 1] * dims[axis + 1];
    return strides;
}

Weight::Weight(const Tensor& tensor) : Weight(tensor.type(), [tensor] { return tensor; }) {}

Weight::Weight(TensorType type, std::function<Tensor()> read) : m_type(std::move(type)), m_read(std::move(read)) {}

Tensor Weight::load() const {
    const std::scoped_lock lock(m_mutex);
    if (std::shared_ptr<void> held = m_loaded.lock()) return {m_type.dtype, toInts(m_type.shape), std::move(held)};
    Tensor tensor = m_read();
    if (tensor.dtype() != m_type.dtype || toShape(tensor.dims()) != m_type.shape) {
        fail("a weight of {} was read as {}", m_type, tensor.type());
    }
    m_loaded = tensor.storage();
    return tensor;
}

}  // namespace kerf
