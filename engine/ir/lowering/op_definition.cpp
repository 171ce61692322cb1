#include "engine/ir/lowering/op_definition.h"

#include <array>

#include "engine/base/text.h"

namespace kerf {
namespace {

std::string_view nameAt(std::string_view list, int index) {
    for (; index > 0 && list.find(',') != std::string_view::npos; --index) list.remove_prefix(list.find(',') + 1);
    const std::string_view name = trimmed(list.substr(0, list.find(',')));
    if (name.ends_with("...")) return name.substr(0, name.size() - 3);
    return index == 0 ? name : "";
}

}  // namespace

std::string_view toString(OpKind kind) {
    constexpr std::array<std::string_view, size_t(OpKind::Unknown) + 1> names = {
        "Layer",        "Activation", "Normalization", "Pool",      "Math",     "Shape",  "Lookup",
        "Quantization", "Control",    "Constant",      "Detection", "Training", "Unknown"};
    return names[size_t(kind)];
}

std::string_view inputName(const OpDefinition& row, int index) {
    return nameAt(row.signature.substr(0, row.signature.find("->")), index);
}

std::string_view outputName(const OpDefinition& row, int index) {
    const size_t arrow = row.signature.find("->");
    return arrow == std::string_view::npos ? "" : nameAt(row.signature.substr(arrow + 2), index);
}

}  // namespace kerf
