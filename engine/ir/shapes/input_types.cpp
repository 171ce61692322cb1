#include "engine/ir/shapes/input_types.h"

#include <unordered_set>

#include "engine/base/text.h"

namespace kerf {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Names say what a dim is where they can. Otherwise the first is the batch, and image sizes are no sequence.
DimType roleOf(const std::string& name, int axis, int rank) {
    const std::string lower = lowercase(name);
    if (contains(lower, "batch")) return DimType::Batch;
    if (contains(lower, "seq") || contains(lower, "length")) return DimType::FeatureMaxDefault;
    return axis == 0 ? DimType::Batch : rank < 4 ? DimType::FeatureMaxDefault : DimType::Unknown;
}

}  // namespace

InputTypes::InputTypes(const Graph& graph, const ShapeHints& hints, const BoundShapeSpec& spec)
    : m_graph(graph), m_hints(hints), m_spec(spec) {
    std::vector<std::string> inputs;
    for (const ValueId input : graph.inputs) inputs.push_back(graph.values[input].source);
    // Caffe2's files of hints also list weights and inner blobs, whose shapes follow from the net.
    std::unordered_set<std::string_view> known(inputs.begin(), inputs.end());
    if (std::ranges::all_of(hints, [&](const auto& hint) { return known.contains(hint.first); })) return;
    for (const Value& value : graph.values) known.insert({value.name, value.source});
    for (const auto& [name, type] : hints) {
        if (known.contains(name)) continue;
        const std::optional<std::string> nearest = inputs.size() == 1 ? inputs[0] : nearestName(name, inputs);
        fail("the net has no input \"{}\"{}", name, nearest ? fmt::format("; did you mean \"{}\"?", *nearest) : "");
    }
}

Dim InputTypes::symbol(const std::string& name, DimType type) {
    type = m_symbolTypes.emplace(name, type).first->second;
    const int64_t bound = type == DimType::Batch     ? m_spec.maxBatchSize
                          : type == DimType::Unknown ? 0
                                                     : m_spec.maxSeqSize;
    return Dim::symbol(name, bound > 0 ? std::optional(bound) : std::nullopt);
}

Dim InputTypes::bounded(const std::string& name, const Value& input, int axis, int rank) {
    if (Symbols::isFresh(name)) return symbol(fmt::format("{}_dim{}", input.source, axis), roleOf("", axis, rank));
    return symbol(name, roleOf(name, axis, rank));
}

AssumedTypes InputTypes::given(Joins joins) {
    AssumedTypes types;
    std::vector<ValueId> labelled;
    for (const ValueId input : m_graph.inputs) {
        const std::optional<TensorType> type = given(input);
        if (type && types.emplace(input, *type).second && !m_hints.contains(m_graph.values[input].source))
            labelled.push_back(input);
    }
    for (const auto& [name, label] : separateUnjoinedDims(m_graph, labelled, types, joins))
        m_symbolTypes.emplace(name, m_symbolTypes.at(label));
    for (const auto& [input, type] : types) {
        const std::optional<TensorType>& stored = m_graph.values[input].declared;
        for (int axis = 0; stored && stored->rank() == type.rank() && axis < type.rank(); ++axis) {
            const std::optional<std::string> label = stored->shape[axis].name();
            if (!label || Symbols::isFresh(*label)) continue;
            std::optional<Dim>& meaning = m_meanings.emplace(*label, type.shape[axis]).first->second;
            if (meaning != type.shape[axis]) meaning.reset();
        }
    }
    return types;
}

std::optional<TensorType> InputTypes::given(ValueId input) {
    const Value& value = m_graph.values[input];
    const std::optional<TensorType> stored = value.declared ? value.declared
                                             : value.weight ? std::optional(value.weight->type())
                                                            : std::nullopt;
    const auto hint = m_hints.find(value.source);
    std::optional<TensorType> type = hint != m_hints.end() ? hint->second : stored;
    if (!type) return type;

    if (type->dtype == DType::Unknown) type->dtype = stored ? stored->dtype : value.declaredDType;
    if (type->dtype == DType::Unknown) type->dtype = DType::Float32;
    if (stored && stored->dtype == type->dtype) type->quantization = stored->quantization;
    for (int axis = 0; axis < type->rank(); ++axis) {
        Dim& dim = type->shape[axis];
        if (hint == m_hints.end() || !dim.bound()) {
            dim = dim.substituted([&](const std::string& name) { return bounded(name, value, axis, type->rank()); });
        } else if (!dim.isConstant()) {
            for (const std::string& name : dim.symbols()) m_symbolTypes.emplace(name, roleOf(name, axis, type->rank()));
        }
        if (!stored || hint == m_hints.end()) continue;
        const bool comparable = stored->rank() == type->rank();
        if (!comparable || (stored->shape[axis].isConstant() && stored->shape[axis] != dim)) m_overridesFile = true;
    }
    return type;
}

void InputTypes::assumeOpenSizes(const TensorType& type, AssumedSizes& sizes) const {
    // Rows of real numbers are mostly samples of sound, of which a net needs far more than it does of tokens.
    const int64_t sequenceLength = isFloat(type.dtype) && type.rank() == 2 ? 16000 : 128;
    constexpr int64_t imageSide = 224;
    for (const Dim& dim : type.shape) {
        for (const std::string& name : dim.bound() ? std::vector<std::string>() : dim.symbols()) {
            const auto role = m_symbolTypes.find(name);
            if (role == m_symbolTypes.end()) continue;
            if (role->second == DimType::Unknown) {
                sizes.emplace(name, imageSide);
            } else if (role->second == DimType::Batch) {
                if (m_spec.maxBatchSize == 0) sizes.emplace(name, 1);
            } else if (m_spec.maxSeqSize == 0) {
                sizes.emplace(name, sequenceLength);
            }
        }
    }
}

bool InputTypes::isScalableExample(ValueId input) const {
    const Value& value = m_graph.values[input];
    return m_spec.maxBatchSize > 0 && value.declared && value.declaredIsExample && !m_hints.contains(value.source);
}

std::optional<Dim> InputTypes::meaningOf(const std::string& name) const {
    const auto found = m_meanings.find(name);
    return found == m_meanings.end() ? std::nullopt : found->second;
}

}  // namespace kerf
