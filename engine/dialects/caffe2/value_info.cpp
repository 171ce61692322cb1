#include <cmath>

#include "engine/base/json.h"
#include "engine/base/limits.h"
#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/net_files.h"

// An entry is "name": [type code, [dims]]. Kerf adds two things: a dim may be a name, and an Int8 tensor has a third
// element, [scale, zero point].
namespace kerf::caffe2 {
namespace {

bool isWhole(const Json& number) {
    constexpr double largest = 1e15;
    return number.is_number() && std::abs(number.get<double>()) < largest &&
           number.get<double>() == std::trunc(number.get<double>());
}

TensorType typeFrom(const Json& entry) {
    require(entry.is_array() && entry.size() >= 2 && isWhole(entry[0]) && entry[1].is_array(),
            "expected [type, [dims]]");
    TensorType type{dtypeFromCode(entry[0].get<int64_t>())};
    require(type.dtype != DType::Unknown, "{} is no element type", entry[0].get<int64_t>());
    require(entry[1].size() <= limits::rank, "it has {} dims, and the limit is {}", entry[1].size(), limits::rank);
    for (const Json& dim : entry[1]) {
        require(dim.is_string() || isWhole(dim), "a dim must be a whole number or a name");
        if (dim.is_string()) {
            type.shape.push_back(Dim::symbol(dim.get<std::string>()));
        } else {
            type.shape.push_back(dim.get<int64_t>() < 0 ? Dim::symbol("?") : Dim(dim.get<int64_t>()));
        }
    }
    if (entry.size() > 2)
        type.quantization = quantizationFrom(entry[2].at(0).get<double>(), entry[2].at(1).get<double>());
    return type;
}

Json jsonOf(const Dim& dim) {
    if (dim.bound()) return *dim.bound();
    const std::optional<std::string> name = dim.name();
    return name && !Symbols::isFresh(*name) ? *name : "?";
}

}  // namespace

InputTypes parseValueInfo(std::string_view text) {
    const Json entries = parseJson(text);
    require(entries.is_object(), "expected an object of input names");
    InputTypes types;
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
        const auto read = [&] { return typeFrom(entry.value()); };
        types[entry.key()] = withContext(fmt::format("\"{}\"", entry.key()), [&] { return withJsonErrors(read); });
    }
    return types;
}

std::string valueInfoText(const InputTypes& types) {
    Json entries = Json::object();
    for (const auto& [name, type] : types) {
        if (codeOf(type.dtype) == 0) continue;
        Json dims = Json::array();
        for (const Dim& dim : type.shape) dims.push_back(jsonOf(dim));
        Json& entry = entries[name] = Json::array({codeOf(type.dtype), dims});
        if (type.quantization) entry.push_back({type.quantization->scale, type.quantization->zeroPoint});
    }
    return jsonText(entries, -1);
}

}  // namespace kerf::caffe2
