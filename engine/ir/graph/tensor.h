#pragma once

#include <algorithm>
#include <cassert>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/ir/graph/tensor_type.h"

namespace kerf {

/// A dense, row-major array in host memory. Copies share their elements, which only the maker of a tensor writes.
class Tensor {
public:
    /// No tensor at all; false in a condition.
    Tensor() = default;
    /// Elements are not initialized. Throws an Error for negative dims, or a size past the limit.
    Tensor(DType dtype, Ints dims);
    /// Shares `storage`, which may be an aliasing pointer into a larger block.
    Tensor(DType dtype, Ints dims, std::shared_ptr<void> storage);

    static Tensor zeros(DType dtype, Ints dims);
    static Tensor scalar(double value, DType dtype = DType::Float32);
    static Tensor fromBytes(DType dtype, Ints dims, const void* bytes, size_t size);
    template <class T>
    static Tensor of(Ints dims, const std::vector<T>& values) {
        return fromBytes(dtypeOf<T>(), std::move(dims), values.data(), values.size() * sizeof(T));
    }
    template <class T>
    static Tensor of(const std::vector<T>& values) {
        return of<T>({int64_t(values.size())}, values);
    }
    /// Wraps any object as a scalar of DType::Handle; raw() points to it.
    static Tensor handle(std::shared_ptr<void> object) { return {DType::Handle, {}, std::move(object)}; }

    explicit operator bool() const { return m_dtype != DType::Unknown; }
    DType dtype() const { return m_dtype; }
    const Ints& dims() const { return m_dims; }
    /// A negative axis counts from the end.
    int64_t dim(int axis) const { return m_dims[axis < 0 ? axis + rank() : axis]; }
    int rank() const { return int(m_dims.size()); }
    int64_t size() const { return m_size; }
    int64_t bytes() const { return m_size * elementSize(m_dtype); }
    TensorType type() const { return {m_dtype, toShape(m_dims)}; }

    const std::shared_ptr<void>& storage() const { return m_storage; }
    std::byte* raw() const { return static_cast<std::byte*>(m_storage.get()); }
    template <class T>
    T* data() const {
        assert(sizeof(T) == elementSize(m_dtype));
        return static_cast<T*>(m_storage.get());
    }
    template <class T>
    std::span<T> span() const {
        return {data<T>(), size_t(m_size)};
    }

    /// The same elements under other dims.
    Tensor reshaped(Ints dims) const;
    /// This tensor itself if it already has the type.
    Tensor cast(DType dtype) const;
    Tensor clone() const;
    /// Overwrites the elements with those of a tensor of the same size, converting their type.
    void assign(const Tensor& source) const;
    Ints toInts() const;
    std::vector<double> toDoubles() const;
    /// The only element; throws an Error if there is not exactly one.
    double item() const;
    /// Same type, dims and bits.
    bool operator==(const Tensor& other) const;

private:
    DType m_dtype = DType::Unknown;
    Ints m_dims;
    int64_t m_size = 0;
    std::shared_ptr<void> m_storage;
};

using Tensors = std::vector<Tensor>;

/// Elements to skip for one step along each axis.
Ints rowMajorStrides(const Ints& dims);

/// A constant whose type is known at once and whose elements are read when something needs them.
class Weight {
public:
    explicit Weight(const Tensor& tensor);
    Weight(TensorType type, std::function<Tensor()> read);

    const TensorType& type() const { return m_type; }
    /// Safe from any thread. Elements stay in memory only while some caller holds them. May throw an Error.
    Tensor load() const;

private:
    TensorType m_type;
    std::function<Tensor()> m_read;
    mutable std::mutex m_mutex;
    mutable std::weak_ptr<void> m_loaded;
};

using WeightPtr = std::shared_ptr<const Weight>;

}  // namespace kerf
