#include "engine/runtime/npy.h"

#include <array>

#include "engine/base/limits.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/ir/ops/movement.h"

namespace kerf {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DType>, 14> typeCodes = {{
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"f2", DType::Float16},
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
}};

/// The text of a key's value in the header, which is a Python dict: from after `open` up to `close`.
std::string_view headerField(std::string_view header, std::string_view key, char open, std::string_view close) {
    const size_t keyAt = header.find(key);
    const size_t start = keyAt == std::string_view::npos ? keyAt : header.find(open, keyAt + key.size() + 1);
    require(start != std::string_view::npos, "its header has no \"{}\"", key);
    return header.substr(start + 1, header.find_first_of(close, start + 1) - start - 1);
}

Ints dimsIn(std::string_view header) {
    Ints dims;
    for (std::string& text : splitList(headerField(header, "shape", '(', ")"), ',')) {
        if (text.ends_with('L')) text.pop_back();  // Python 2 marked long integers.
        dims.push_back(parseInteger(text).value_or(-1));
        require(dims.back() >= 0, "its shape has a dim of \"{}\"", text);
        require(dims.size() <= limits::rank, "it has more than {} axes", limits::rank);
    }
    // Strides multiply the other dims even where one is 0.
    Ints nonZero = dims;
    std::erase(nonZero, 0);
    require(product(nonZero) <= limits::tensorBytes, "shape {} is past the limit of {}", dims,
            formatBytes(limits::tensorBytes));
    return dims;
}

Tensor readArray(const InputFile& file) {
    require(file.size() >= 12 && file.read(0, magic.size()) == magic, "it is not a .npy file");
    const std::string start = file.read(magic.size(), 6);
    const size_t lengthBytes = start[0] == 1 ? 2 : 4;
    uint64_t headerSize = 0;
    for (size_t i = 0; i < lengthBytes; ++i) headerSize |= uint64_t(uint8_t(start[2 + i])) << 8 * i;
    const uint64_t headerAt = magic.size() + 2 + lengthBytes;
    const std::string header = file.read(headerAt, headerSize);

    const std::string_view code = headerField(header, "descr", '\'', "'");
    const auto* type = std::ranges::find_if(
        typeCodes, [&](const auto& entry) { return !code.empty() && entry.first == code.substr(1); });
    require(type != typeCodes.end(), "Kerf cannot read arrays of type {}", code);
    Ints dims = dimsIn(header);
    const int64_t bytes = product(dims) * elementSize(type->second);
    const uint64_t available = file.size() - headerAt - headerSize;
    require(bytes <= int64_t(available), "it is cut short: shape {} needs {} bytes, and it has {}", dims, bytes,
            available);

    const bool columnMajor = trimmed(headerField(header, "fortran_order", ':', ",}")) == "True";
    if (columnMajor) std::ranges::reverse(dims);
    Tensor tensor(type->second, dims);
    file.read(headerAt + headerSize, tensor.bytes(), tensor.raw());
    const int wordSize = elementSize(tensor.dtype()) / (code[1] == 'c' ? 2 : 1);
    for (int64_t at = 0; code[0] == '>' && at < tensor.bytes(); at += wordSize)
        std::reverse(tensor.raw() + at, tensor.raw() + at + wordSize);
    // NumPy takes any byte but 0 for true.
    for (int64_t at = 0; tensor.dtype() == DType::Bool && at < tensor.bytes(); ++at)
        tensor.data<bool>()[at] = uint8_t(tensor.raw()[at]) != 0;
    if (!columnMajor || tensor.rank() < 2) return tensor;
    Transpose reverse;
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) reverse.perm.push_back(axis);
    return Op(reverse).evaluate(Tensors{tensor})[0];
}

/// Converters join the names of fused ops into names longer than a file's may be. Those end in a hash instead.
std::string fileNameFor(const std::string& tensor) {
    constexpr size_t longestStem = 251;
    constexpr size_t hashLength = 17;
    std::string stem = percentEncoded(tensor);
    if (stem.size() > longestStem) {
        stem = fmt::format("{}~{:016x}", stem.substr(0, longestStem - hashLength), std::hash<std::string>()(tensor));
    }
    return stem + ".npy";
}

}  // namespace

Tensor readNpy(const Path& path) {
    const InputFile file(path);
    return withContext(path.string(), [&] { return readArray(file); });
}

std::string npyBytes(const Tensor& tensor) {
    const auto* type =
        std::ranges::find_if(typeCodes, [&](const auto& entry) { return entry.second == tensor.dtype(); });
    if (type == typeCodes.end()) {
        require(elementSize(tensor.dtype()) > 0, "a {} is not an array", tensor.dtype());
        return npyBytes(tensor.cast(isFloat(tensor.dtype())    ? DType::Float32
                                    : isSigned(tensor.dtype()) ? DType::Int8
                                                               : DType::UInt8));
    }
    std::string dims;
    for (const int64_t dim : tensor.dims()) dims += fmt::format("{}, ", dim);
    std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", type->first, dims);
    // The data starts at a multiple of 64 bytes, after a newline.
    header.resize((header.size() + 10 + 64) / 64 * 64 - 10 - 1, ' ');
    header += '\n';
    std::string bytes =
        std::string(magic) + '\1' + '\0' + char(header.size() & 0xFF) + char(header.size() >> 8) + header;
    return bytes.append(reinterpret_cast<const char*>(tensor.raw()), tensor.bytes());
}

NamedTensors readTensorFolder(const Path& folder) {
    std::error_code error;
    NamedTensors tensors;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        if (lowercase(entry.path().extension().string()) != ".npy") continue;
        tensors[percentDecoded(entry.path().stem().string())] = readNpy(entry.path());
    }
    require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
    return tensors;
}

void writeTensorFolder(const Path& folder, const NamedTensors& tensors) {
    std::vector<Path> paths;
    for (const auto& [name, tensor] : tensors) paths.push_back(folder / fileNameFor(name));
    requireNoModelAt(paths);
    FileTransaction files;
    for (const auto& [name, tensor] : tensors) {
        files.append(folder / fileNameFor(name), withContext(name, [&] { return npyBytes(tensor); }));
    }
    files.commit();
}

}  // namespace kerf
