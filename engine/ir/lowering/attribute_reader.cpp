#include <cmath>

#include "engine/ir/lowering/node_reader.h"

namespace kerf {
namespace {

constexpr size_t trackedAttributes = 64;

[[noreturn]] void wrongKind(const Attribute& attribute, std::string_view wanted) {
    fail("attribute \"{}\" must be {}, but is {}", attribute.name, wanted, toString(attribute));
}

template <class T>
T fallbackFor(std::string_view name, const std::optional<T>& fallback) {
    require(fallback.has_value(), "attribute \"{}\" is missing", name);
    return *fallback;
}

/// An empty list has no kind in a file.
bool isEmptyList(const Attribute& attribute) {
    return std::visit(
        []<class T>(const T& data) {
            if constexpr (requires { data.empty(); }) return data.empty() && !std::is_same_v<T, std::string>;
            return std::is_same_v<T, std::monostate>;
        },
        attribute.data);
}

template <class T>
T pointerIn(const Attribute* attribute, std::string_view wanted) {
    if (!attribute) return nullptr;
    if (!attribute->as<T>()) wrongKind(*attribute, wanted);
    return *attribute->as<T>();
}

}  // namespace

const Attribute* AttributeReader::attribute(std::string_view name) const {
    const Attribute* found = m_node.attribute(name);
    const size_t index = found ? found - m_node.attributes.data() : trackedAttributes;
    if (index < trackedAttributes) m_read |= uint64_t{1} << index;
    return found;
}

const Attribute* AttributeReader::firstUnread() const {
    for (size_t i = 0; i < std::min(m_node.attributes.size(), trackedAttributes); ++i) {
        if ((m_read >> i & 1) == 0) return &m_node.attributes[i];
    }
    return nullptr;
}

int64_t AttributeReader::integer(std::string_view name, std::optional<int64_t> fallback) const {
    const Attribute* found = attribute(name);
    if (!found) return fallbackFor(name, fallback);
    if (!found->as<int64_t>()) wrongKind(*found, "an integer");
    return *found->as<int64_t>();
}

float AttributeReader::real(std::string_view name, std::optional<float> fallback) const {
    const Attribute* found = attribute(name);
    if (!found) return fallbackFor(name, fallback);
    if (found->as<int64_t>()) return float(*found->as<int64_t>());
    if (!found->as<float>()) wrongKind(*found, "a number");
    return *found->as<float>();
}

std::string AttributeReader::text(std::string_view name, std::optional<std::string_view> fallback) const {
    const Attribute* found = attribute(name);
    if (!found) return std::string(fallbackFor(name, fallback));
    if (!found->as<std::string>()) wrongKind(*found, "text");
    return *found->as<std::string>();
}

Ints AttributeReader::integers(std::string_view name) const {
    const Attribute* found = attribute(name);
    if (!found || isEmptyList(*found)) return {};
    if (found->as<Ints>()) return *found->as<Ints>();
    if (found->as<int64_t>()) return {*found->as<int64_t>()};
    const auto* weight = found->as<WeightPtr>();
    if (!weight || !isInteger((*weight)->type().dtype)) wrongKind(*found, "a list of integers");
    return (*weight)->load().toInts();
}

std::vector<float> AttributeReader::reals(std::string_view name) const {
    const Attribute* found = attribute(name);
    if (!found || isEmptyList(*found)) return {};
    if (found->as<std::vector<float>>()) return *found->as<std::vector<float>>();
    if (found->as<float>() || found->as<int64_t>()) return {real(name)};
    if (const auto* whole = found->as<Ints>()) return {whole->begin(), whole->end()};
    const Tensor values = pointerIn<WeightPtr>(found, "a list of numbers")->load().cast(DType::Float32);
    return {values.data<float>(), values.data<float>() + values.size()};
}

std::vector<std::string> AttributeReader::texts(std::string_view name) const {
    const Attribute* found = attribute(name);
    if (!found || isEmptyList(*found)) return {};
    if (found->as<std::vector<std::string>>()) return *found->as<std::vector<std::string>>();
    return {text(name)};
}

WeightPtr AttributeReader::tensor(std::string_view name) const {
    return pointerIn<WeightPtr>(attribute(name), "a tensor");
}

GraphPtr AttributeReader::graph(std::string_view name) const { return pointerIn<GraphPtr>(attribute(name), "a net"); }

}  // namespace kerf
