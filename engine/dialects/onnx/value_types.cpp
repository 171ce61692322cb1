#include "engine/dialects/onnx/value_types.h"

#include <algorithm>

#include "engine/dialects/onnx/records.h"
#include "engine/dialects/onnx/source.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf::onnx {
namespace {

using ValueTypes = std::vector<ValueType>;

/// Where an op's outputs do not take the element type of its first input. The first rule that fits applies.
struct Rule {
    std::string_view ops;
    DType fixed = DType::Unknown;
    int likeInput = -1;  ///< Outranks `fixed` if the op has that input.
    int firstOutput = 0;
};

constexpr Rule rules[] = {
    {"Shape Size NonZero ArgMax ArgMin NonMaxSuppression SequenceLength", DType::Int64},
    {"Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf OptionalHasElement", DType::Bool},
    {"ConvInteger MatMulInteger Multinomial", DType::Int32},
    {"HannWindow HammingWindow BlackmanWindow MelWeightMatrix TfIdfVectorizer SequenceEmpty", DType::Float32},
    {.ops = "TopK MaxPool Unique", .fixed = DType::Int64, .firstOutput = 1},
    {.ops = "Dropout", .fixed = DType::Bool, .firstOutput = 1},
    {.ops = "DynamicQuantizeLinear", .fixed = DType::UInt8, .firstOutput = 2},
    {.ops = "DynamicQuantizeLinear LayerNormalization", .fixed = DType::Float32, .firstOutput = 1},
    {.ops = "BatchNormalization", .likeInput = 3, .firstOutput = 1},
    {"DynamicQuantizeLinear", DType::UInt8},
    {.ops = "Where CastLike DequantizeLinear RMSNormalization", .likeInput = 1},
    {"OneHot QuantizeLinear", DType::UInt8, 2},
    {.ops = "QLinearConv QLinearMatMul", .likeInput = 7},
};

/// ONNX Runtime's own ops whose outputs all take the element type of the first input.
constexpr std::string_view typeKeepingContribOps =
    "Attention MultiHeadAttention GroupQueryAttention RotaryEmbedding Gelu FastGelu BiasGelu QuickGelu FusedMatMul "
    "FusedConv FusedGemm MatMulNBits";

bool isAmong(const std::string& op, std::string_view list) {
    for (size_t at = list.find(op); at != std::string_view::npos; at = list.find(op, at + 1)) {
        const size_t end = at + op.size();
        if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
    }
    return false;
}

ValueType typeFrom(const TypeProto& message) {
    ValueType type;
    const TypeProto* inner = &message;
    type.isOptional = inner->has_optional_type();
    if (type.isOptional) inner = &inner->optional_type().elem_type();
    type.isSequence = inner->has_sequence_type();
    if (type.isSequence) inner = &inner->sequence_type().elem_type();
    if (inner->has_map_type()) {
        type.mapKey = dtypeNumbered(inner->map_type().key_type());
        inner = &inner->map_type().value_type();
    }
    type.dtype = dtypeNumbered(inner->tensor_type().elem_type());
    return type;
}

void writeType(const ValueType& type, TypeProto& message) {
    TypeProto* inner = &message;
    if (type.isOptional) inner = inner->mutable_optional_type()->mutable_elem_type();
    if (type.isSequence) inner = inner->mutable_sequence_type()->mutable_elem_type();
    if (type.mapKey != DType::Unknown) {
        inner->mutable_map_type()->set_key_type(int(type.mapKey));
        inner = inner->mutable_map_type()->mutable_value_type();
    }
    inner->mutable_tensor_type()->set_elem_type(int(type.dtype));
    // The values of ZipMap's maps are scalars.
    if (type.mapKey != DType::Unknown) inner->mutable_tensor_type()->mutable_shape();
}

const ValueInfoProto* entryOf(const Value& value) {
    const auto* record = recordOf<ValueRecord>(value);
    return record ? record->info : nullptr;
}

void declareContainer(Value& value, const ValueType& type) {
    const auto info = std::make_shared<ValueInfoProto>();
    writeType(type, *info->mutable_type());
    auto& record = editRecord<ValueRecord>(value);
    record.info = info.get();
    record.madeInfo = info;
    value.declared.reset();
    value.declaredDType = DType::Unknown;
    readDeclaredType(info->type(), value);
}

ValueType declaredType(const Value& value) {
    if (value.weight) return {value.weight->type().dtype};
    if (isDeclaredAsContainer(value)) return typeFrom(entryOf(value)->type());
    const DType dtype = value.declared ? value.declared->dtype : value.declaredDType;
    return {dtype == DType::Handle ? DType::Unknown : dtype};
}

/// The types of one graph, whose inputs and captures the op around it may give.
class TypeInference {
public:
    TypeInference(const Shapes& shapes, const Graph& graph) : m_shapes(shapes), m_graph(graph) {
        for (size_t id = 0; id < graph.values.size(); ++id) {
            const TensorType* inferred = shapes.type(graph, ValueId(id));
            const ValueType declared = declaredType(graph.values[id]);
            const bool isInferred = inferred && inferred->dtype != DType::Handle && declared.isTensor();
            m_types.push_back(isInferred ? ValueType{inferred->dtype} : declared);
        }
    }

    ValueTypes run() && {
        for (const Node& node : m_graph.nodes) {
            const auto isOpen = [&](ValueId value) { return value != noValue && !m_types[value].isKnown(); };
            // Shape inference takes a list of maps for a matrix.
            const bool givesMaps = node.type == "ZipMap" || (node.type == "Identity" && !input(node, 0).isTensor());
            if (!givesMaps && std::ranges::none_of(node.outputs, isOpen)) continue;
            const ValueTypes nested = nestedResults(node);
            for (size_t index = 0; index < node.outputs.size(); ++index) {
                const ValueId output = node.outputs[index];
                if (isOpen(output) || (givesMaps && output != noValue))
                    m_types[output] = index < nested.size() ? nested[index] : outputType(node, index);
            }
        }
        return std::move(m_types);
    }

private:
    ValueType input(const Node& node, size_t index) const {
        return index < node.inputs.size() && node.inputs[index] != noValue ? m_types[node.inputs[index]] : ValueType();
    }

    ValueTypes typesIn(const Graph& nested, const Node& owner) const {
        TypeInference inner(m_shapes, nested);
        const auto give = [&](ValueId value, const ValueType& type) {
            if (!inner.m_types[value].isKnown()) inner.m_types[value] = type;
        };
        std::vector<ValueId> arguments = owner.inputs;
        if (functionBodyOf(owner) || (owner.type == "Scan" && owner.opset < 9)) std::erase(arguments, noValue);
        for (size_t i = 0; i < std::min(arguments.size(), nested.inputs.size()); ++i) {
            if (arguments[i] == noValue) continue;
            const ValueType& type = m_types[arguments[i]];
            give(nested.inputs[i], owner.type == "SequenceMap" ? ValueType{type.dtype} : type);
        }
        std::unordered_map<std::string_view, ValueType> captured;
        for (const ValueId value : owner.captures) captured[m_graph.values[value].source] = m_types[value];
        for (const ValueId value : nested.captures) give(value, captured[nested.values[value].source]);
        return std::move(inner).run();
    }

    /// By output, for an If, Loop, Scan, SequenceMap or call. A Loop's body gives its condition first.
    ValueTypes nestedResults(const Node& node) const {
        ValueTypes results;
        if (!node.row) return results;
        const size_t skipped = node.type == "Loop" ? 1 : 0;
        for (const Attribute& attribute : node.attributes) {
            const GraphPtr* nested = attribute.as<GraphPtr>();
            if (!nested || (functionBodyOf(node) && attribute.name != bodyAttribute)) continue;
            const ValueTypes types = typesIn(**nested, node);
            results.resize(node.outputs.size());
            for (size_t i = 0; i < results.size() && i + skipped < (*nested)->outputs.size(); ++i) {
                if (!results[i].isKnown()) results[i] = types[(*nested)->outputs[i + skipped]];
                if (node.type == "SequenceMap") results[i].isSequence = true;
            }
        }
        return results;
    }

    ValueType outputType(const Node& node, size_t output) const {
        if (node.type == "ZipMap")
            return {DType::Float32, true, false, node.attribute("classlabels_strings") ? DType::String : DType::Int64};
        if (!node.domain.empty())
            return node.row && isAmong(node.type, typeKeepingContribOps) ? input(node, 0) : ValueType();
        if (!node.row) return {};
        if (node.type == "Identity") return input(node, 0);
        if (node.type == "Optional" || node.type == "OptionalGetElement") {
            ValueType type = node.inputs.empty() || node.inputs[0] == noValue ? typeAttribute(node) : input(node, 0);
            type.isOptional = node.type == "Optional";
            return type;
        }
        return {elementType(node, output),
                isAmong(node.type, "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SplitToSequence")};
    }

    static ValueType typeAttribute(const Node& node) {
        const auto* record = recordOf<NodeRecord>(node);
        if (!record || !record->message) return {};
        for (const AttributeProto& attribute : record->message->attribute()) {
            if (attribute.has_tp()) return typeFrom(attribute.tp());
        }
        return {};
    }

    DType elementType(const Node& node, size_t output) const {
        for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
            const Attribute* attribute = node.attribute(name);
            if (attribute && attribute->as<int64_t>() && *attribute->as<int64_t>() != 0)
                return dtypeNumbered(*attribute->as<int64_t>());
        }
        if (node.type == "ConstantOfShape" || node.type == "Constant") {
            const Attribute* value = node.attribute("value");
            if (value && value->as<WeightPtr>()) return (*value->as<WeightPtr>())->type().dtype;
            if (node.type == "ConstantOfShape") return DType::Float32;
            return node.attribute("value_int") || node.attribute("value_ints") ? DType::Int64 : DType::Unknown;
        }
        for (const Rule& rule : rules) {
            if (output < rule.firstOutput || !isAmong(node.type, rule.ops)) continue;
            const bool hasInput =
                rule.likeInput >= 0 && rule.likeInput < node.inputs.size() && node.inputs[rule.likeInput] != noValue;
            return hasInput ? input(node, rule.likeInput).dtype : rule.fixed;
        }
        return node.row->kind == OpKind::Quantization ? DType::Unknown : input(node, 0).dtype;
    }

    const Shapes& m_shapes;
    const Graph& m_graph;
    ValueTypes m_types;
};

}  // namespace

std::vector<ValueType> valueTypesOf(const Shapes& shapes) { return TypeInference(shapes, *shapes.graph).run(); }

void declareType(Value& value, const ValueType& type, const TensorType* inferred) {
    if (!type.isKnown() || isDeclaredAsContainer(value)) return;
    if (!type.isTensor()) return declareContainer(value, type);
    value.declaredDType = type.dtype;
    if (inferred) value.declared = *inferred;
}

bool hasTypeEntry(const Value& value) { return entryOf(value) != nullptr; }

bool isDeclaredAsContainer(const Value& value) {
    return hasTypeEntry(value) && !typeFrom(entryOf(value)->type()).isTensor();
}

void dropElementShapes(Value& value) {
    const ValueType type = declaredType(value);
    if (type.isKnown() && !type.isTensor() && type.mapKey == DType::Unknown) declareContainer(value, type);
}

void dropDeclaredType(Value& value) {
    value.declared.reset();
    value.declaredDType = DType::Unknown;
    if (hasTypeEntry(value)) editRecord<ValueRecord>(value).info = nullptr;
}

}  // namespace kerf::onnx
