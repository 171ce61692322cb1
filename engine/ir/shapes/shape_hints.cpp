#include "engine/base/escapes.h"
#include "engine/base/limits.h"
#include "engine/base/text.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {
namespace {

bool isIdentifier(std::string_view text) {
    return std::isalpha(uint8_t(text[0])) &&
           std::ranges::all_of(text, [](uint8_t c) { return std::isalnum(c) || c == '_'; });
}

Dim parseDim(const std::string& text, const std::string& input) {
    if (const std::optional<int64_t> size = parseInteger(text)) {
        require(*size >= 0, "\"{}\" has a dim of {}; write a name, such as batch, for a size that varies", input,
                *size);
        return *size;
    }
    if (const size_t sign = text.rfind("<="); sign != std::string::npos && text.back() != '"') {
        const std::string name(trimmed(text.substr(0, sign)));
        const int64_t bound = parseInteger(trimmed(text.substr(sign + 2))).value_or(0);
        require(!name.empty() && bound > 0, "\"{}\" has a dim of \"{}\"; write a bound as in batch<=128", input, text);
        return Dim::symbol(hexDecoded(name, "\\x"), bound);
    }
    if (text.size() > 2 && text.front() == '"' && text.back() == '"')
        return Dim::symbol(hexDecoded(text.substr(1, text.size() - 2), "\\x"));
    require(isIdentifier(text), "\"{}\" has a dim of \"{}\", which is neither a number nor a name", input, text);
    const bool looksLikeType = (text.starts_with("float") || text.starts_with("int") || text.starts_with("uint")) &&
                               std::isdigit(uint8_t(text.back()));
    require(!looksLikeType, "\"{}\" has the type \"{}\"; a type comes last, and is float32, int64 or the like", input,
            text);
    return Dim::symbol(text);
}

/// Writes as \xNN what would otherwise end the name, or be trimmed from it.
std::string escapedName(std::string_view name) {
    std::string text;
    for (size_t i = 0; i < name.size(); ++i) {
        const bool isOuterSpace = name[i] == ' ' && (i == 0 || i + 1 == name.size());
        const bool isMarkup = name[i] == ',' || name[i] == '#' || name[i] == '\\';
        text += isOuterSpace || isMarkup ? fmt::format("\\x{:02X}", int(name[i])) : std::string(1, name[i]);
    }
    return printable(text);
}

std::string dimText(const Dim& dim) {
    if (dim.isConstant()) return toString(dim);
    const std::string name = dim.name().value_or(toString(dim));
    if (dim.bound()) return fmt::format("{}<={}", escapedName(name), *dim.bound());
    return isIdentifier(name) ? name : fmt::format("\"{}\"", escapedName(name));
}

}  // namespace

ShapeHints parseShapeHints(std::string_view text) {
    ShapeHints hints;
    for (const std::string& entry : splitList(text, '#')) {
        std::vector<std::string> fields = splitList(entry, ',');
        require(!fields.empty(), "\"{}\" names no input", entry);
        TensorType type{DType::Unknown};
        if (fields.size() > 1 && parseDType(fields.back())) {
            type.dtype = *parseDType(fields.back());
            fields.pop_back();
        }
        require(fields.size() <= limits::rank + 1, "\"{}\" has more than {} axes", fields[0], limits::rank);
        for (size_t i = 1; i < fields.size(); ++i) type.shape.push_back(parseDim(fields[i], fields[0]));
        require(hints.emplace(hexDecoded(fields[0], "\\x"), type).second, "\"{}\" is given twice", fields[0]);
    }
    return hints;
}

std::string toString(const ShapeHints& hints) {
    std::string text;
    for (const auto& [name, type] : hints) {
        text += (text.empty() ? "" : "#") + escapedName(name);
        for (const Dim& dim : type.shape) text += "," + dimText(dim);
        if (type.dtype != DType::Unknown) text += fmt::format(",{}", type.dtype);
    }
    return text;
}

}  // namespace kerf
