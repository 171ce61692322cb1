#include "engine/dialects/onnx/tensors.h"

#include <cstring>

#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/dialects/onnx/records.h"
#include "engine/ir/graph/stored_shape.h"

namespace kerf::onnx {
namespace {

struct Extent {
    std::string location;
    int64_t offset = 0;
    int64_t length = -1;  ///< To the end of the file where it is not given.
};

Extent extentOf(const TensorProto& tensor) {
    Extent extent;
    for (const StringStringEntryProto& entry : tensor.external_data()) {
        if (entry.key() == "location") extent.location = entry.value();
        if (entry.key() != "offset" && entry.key() != "length") continue;
        const int64_t number = parseInteger(entry.value()).value_or(-1);
        require(number >= 0, "its external data has the {} \"{}\"", entry.key(), printable(entry.value()));
        (entry.key() == "offset" ? extent.offset : extent.length) = number;
    }
    return extent;
}

TensorType typeOf(const TensorProto& tensor) {
    return {dtypeNumbered(tensor.data_type()), storedShape({tensor.dims().begin(), tensor.dims().end()})};
}

bool hasFixedWidth(DType dtype) { return dtype != DType::Unknown && dtype != DType::String; }

/// Calls use(field, width) with the typed field that holds such elements, and the bytes of each entry that count.
template <class Use>
auto withTypedField(const TensorProto& tensor, const Use& use) {
    switch (const DType dtype = dtypeNumbered(tensor.data_type())) {
    case DType::Float32:
    case DType::Complex64: return use(tensor.float_data(), 4);
    case DType::Float64:
    case DType::Complex128: return use(tensor.double_data(), 8);
    case DType::Int64: return use(tensor.int64_data(), 8);
    case DType::UInt32:
    case DType::UInt64: return use(tensor.uint64_data(), elementBits(dtype) / 8);
    default: return use(tensor.int32_data(), std::max(1, elementBits(dtype) / 8));
    }
}

/// The tag of the first field that was left on disk.
uint8_t firstDeferredTag(const Source& source, const TensorProto& tensor) {
    pb::Deferred first = tensor.kerf_deferred();
    first.set_size(1);
    return source.deferred.read(first)[0];
}

/// Exact, but for data left on disk, where it is an upper bound that load() makes exact.
int64_t storedBytes(const Source& source, const TensorProto& tensor) {
    if (isExternal(tensor)) {
        const Extent extent = extentOf(tensor);
        const int64_t available = std::max<int64_t>(0, int64_t(source.external.size(extent.location)) - extent.offset);
        require(extent.length <= available, "its external data {} is cut short", printable(extent.location));
        return extent.length > 0 ? extent.length : available;
    }
    if (tensor.has_raw_data()) return int64_t(tensor.raw_data().size());
    const auto deferred = int64_t(tensor.kerf_deferred().size());
    if (deferred > 0 && firstDeferredTag(source, tensor) >> 3 == TensorProto::kRawDataFieldNumber) return deferred;
    return withTypedField(tensor, [&](const auto& field, int64_t width) {
        const bool isVarint = std::is_integral_v<std::decay_t<decltype(field[0])>>;
        return field.size() * width + deferred * (isVarint ? width : 1);
    });
}

void requireWhole(const TensorType& type, int64_t stored) {
    require(stored >= type.bytes().value(), "it holds {} bytes, and its type {} needs {}", stored, type, type.bytes());
}

std::string describe(const TensorProto& tensor) {
    return tensor.name().empty() ? "a constant" : fmt::format("weight \"{}\"", printable(tensor.name()));
}

void prepare(Source& source, const Path& path, TensorProto& tensor) {
    constexpr int lengthDelimited = 2;
    require(tensor.kerf_deferred().size() <= INT32_MAX, "{} holds a reserved field", describe(tensor));
    // Unpacked numbers take the fields after them along, the name included.
    if (tensor.has_kerf_deferred() && (firstDeferredTag(source, tensor) & 7) != lengthDelimited) {
        source.deferred.restore(tensor);
    }
    withContext(describe(tensor), [&] {
        if (isExternal(tensor)) source.external.add(path, extentOf(tensor).location);
        if (const TensorType type = typeOf(tensor); hasFixedWidth(type.dtype)) {
            requireWhole(type, storedBytes(source, tensor));
        }
    });
}

/// Reads large weights straight into place, where they are stored as they lie in memory.
bool readDirectly(const Source& source, const TensorProto& tensor, const Tensor& into) {
    if (elementBits(into.dtype()) < 8) return false;
    if (isExternal(tensor)) {
        const Extent extent = extentOf(tensor);
        source.external.open(extent.location)->read(extent.offset, into.bytes(), into.raw());
        return true;
    }
    const auto readField = [&](int number) {
        return source.deferred.readPayload(tensor.kerf_deferred(), number, into.raw(), into.bytes());
    };
    return tensor.has_kerf_deferred() &&
           (readField(TensorProto::kRawDataFieldNumber) ||
            (into.dtype() == DType::Float32 && readField(TensorProto::kFloatDataFieldNumber)));
}

/// Narrow elements are packed from the low bits of each byte up.
void unpack(const std::string& bytes, const Tensor& into) {
    const int bits = elementBits(into.dtype());
    if (bits >= 8) {
        std::copy_n(bytes.data(), into.bytes(), reinterpret_cast<char*>(into.raw()));
        return;
    }
    const int signBit = isInteger(into.dtype()) && isSigned(into.dtype()) ? 1 << (bits - 1) : 0;
    auto* elements = into.data<uint8_t>();
    for (int64_t i = 0; i < into.size(); ++i) {
        const int code = uint8_t(bytes[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
        elements[i] = uint8_t((code ^ signBit) - signBit);
    }
}

Tensor load(const Source& source, const TensorProto& tensor) {
    return withContext(describe(tensor), [&] {
        const TensorType type = typeOf(tensor);
        require(type.dtype != DType::Unknown, "Kerf does not know element type {}", tensor.data_type());
        require(elementSize(type.dtype) > 0, "Kerf cannot compute on {} tensors", type.dtype);
        Tensor result(type.dtype, toInts(type.shape));
        if (!readDirectly(source, tensor, result)) unpack(rawData(source, tensor), result);
        if (type.dtype == DType::Bool) {
            for (uint8_t& element : result.span<uint8_t>()) element = element != 0;
        }
        return result;
    });
}

Tensor densify(const Tensor& values, const Tensor& indices, const Ints& dims) {
    // Indices are positions in the flat tensor, or else rows of coordinates.
    const Ints strides = indices.rank() == 1 ? Ints{1} : rowMajorStrides(dims);
    const Ints coordinates = indices.toInts();
    require(coordinates.size() == values.size() * strides.size(), "a sparse weight has {} values and indices {}",
            values.size(), indices.type());
    Tensor dense = Tensor::zeros(values.dtype(), dims);
    const int width = elementSize(values.dtype());
    for (int64_t i = 0; i < values.size(); ++i) {
        int64_t position = 0;
        for (size_t axis = 0; axis < strides.size(); ++axis) {
            const int64_t index = coordinates[i * strides.size() + axis];
            require(index >= 0 && index < (indices.rank() == 1 ? dense.size() : dims[axis]),
                    "a sparse weight of shape {} has the index {}", toString(dims), index);
            position += index * strides[axis];
        }
        std::memcpy(dense.raw() + position * width, values.raw() + i * width, width);
    }
    return dense;
}

}  // namespace

DType dtypeNumbered(int64_t number) {
    return number > 0 && number <= int(DType::Int2) ? DType(number) : DType::Unknown;
}

SourcePtr openSource(const Path& path) {
    constexpr uint64_t sample = 4096;
    const InputFile file(path);
    require(!looksLikeText(file.read(0, std::min(file.size(), sample))),
            "it is text, and Kerf reads ONNX only in its binary form");
    const auto source = std::make_shared<Source>();
    source->deferred.parse(path, source->model);
    require(source->model.has_graph(), "this is not an ONNX model: it holds no graph");
    forEachTensor(source->model, [&](TensorProto& tensor) { prepare(*source, path, tensor); });
    GraphProto graph;
    Repeated<FunctionProto> functions;
    const auto swapContent = [&] {
        source->model.mutable_graph()->Swap(&graph);
        source->model.mutable_functions()->Swap(&functions);
    };
    swapContent();
    source->header = source->model;
    swapContent();
    return source;
}

Tensor loadTensorFile(const Path& path) {
    return withContext(path.string(), [&] {
        Source source;
        TensorProto tensor;
        source.deferred.parse(path, tensor);
        prepare(source, path, tensor);
        return load(source, tensor);
    });
}

WeightPtr weightOf(const SourcePtr& source, const TensorProto& tensor) {
    return std::make_shared<Weight>(typeOf(tensor), [source, &tensor] { return load(*source, tensor); });
}

WeightPtr weightOf(const SourcePtr& source, const SparseTensorProto& sparse) {
    const std::string name = describe(sparse.values());
    const TensorType type{dtypeNumbered(sparse.values().data_type()),
                          withContext(name, [&] { return storedShape({sparse.dims().begin(), sparse.dims().end()}); })};
    return std::make_shared<Weight>(type, [source, &sparse, name, dims = toInts(type.shape)] {
        const Tensor values = load(*source, sparse.values());
        const Tensor indices = load(*source, sparse.indices());
        return withContext(name, [&] { return densify(values, indices, dims); });
    });
}

int64_t rawSize(const Source& source, const TensorProto& tensor) {
    const TensorType type = typeOf(tensor);
    if (hasFixedWidth(type.dtype)) return type.bytes().value();
    return isExternal(tensor) ? storedBytes(source, tensor) : -1;
}

std::string rawData(const Source& source, const TensorProto& tensor) {
    if (isExternal(tensor)) {
        const Extent extent = extentOf(tensor);
        return source.external.open(extent.location)->read(extent.offset, rawSize(source, tensor));
    }
    TensorProto whole = tensor;
    if (whole.has_kerf_deferred()) source.deferred.restore(whole);
    std::string bytes = std::move(*whole.mutable_raw_data());
    if (bytes.empty()) {
        withTypedField(whole, [&](const auto& field, int width) {
            for (const auto& entry : field) bytes.append(reinterpret_cast<const char*>(&entry), width);
        });
    }
    requireWhole(typeOf(tensor), int64_t(bytes.size()));
    bytes.resize(rawSize(source, tensor));
    return bytes;
}

std::string rawData(const Tensor& tensor) {
    const int bits = elementBits(tensor.dtype());
    if (bits >= 8) return {reinterpret_cast<const char*>(tensor.raw()), size_t(tensor.bytes())};
    std::string bytes(tensor.type().bytes().value(), '\0');
    const auto* elements = tensor.data<uint8_t>();
    for (int64_t i = 0; i < tensor.size(); ++i) {
        bytes[i * bits / 8] = char(bytes[i * bits / 8] | (elements[i] & ((1 << bits) - 1)) << (i * bits % 8));
    }
    return bytes;
}

}  // namespace kerf::onnx
