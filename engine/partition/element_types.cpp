#include "engine/partition/element_types.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/formats/onnx/records.h"
#include "engine/lowering/dialect.h"

namespace kerf {
namespace {

/// Where a standard op's outputs do not take the element type of its first input.
struct Exception {
    std::string_view types;
    DType fixed = DType::Unknown;
    int likeInput = -1;
    int firstOutput = 0;
};

constexpr Exception exceptions[] = {
    {"Shape Size NonZero ArgMax ArgMin NonMaxSuppression", DType::Int64},
    {"Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf", DType::Bool},
    {"ConvInteger MatMulInteger", DType::Int32},
    {.types = "TopK MaxPool Unique", .fixed = DType::Int64, .firstOutput = 1},
    {.types = "Dropout", .fixed = DType::Bool, .firstOutput = 1},
    {.types = "Where CastLike DequantizeLinear", .likeInput = 1},
    {.types = "OneHot QuantizeLinear", .likeInput = 2},
    {.types = "QLinearConv QLinearMatMul", .likeInput = 7},
};

DType declaredType(const Value& value) {
    return value.weight ? value.weight->type().dtype : value.declared ? value.declared->dtype : value.declaredDType;
}

/// What the nested net of an If, Loop or Scan says of the op's output. A Loop's first gives its condition.
DType nestedType(const Shapes& shapes, const Node& node, size_t output) {
    for (const Attribute& attribute : node.attributes) {
        const GraphPtr* nested = attribute.as<GraphPtr>();
        const size_t index = output + (node.type == "Loop" ? 1 : 0);
        if (!nested || index >= (*nested)->outputs.size()) continue;
        const ValueId value = (*nested)->outputs[index];
        const TensorType* type = shapes.type(**nested, value);
        const DType dtype = type ? type->dtype : declaredType((*nested)->values[value]);
        if (dtype != DType::Unknown) return dtype;
    }
    return DType::Unknown;
}

DType outputType(const Shapes& shapes, const Node& node, size_t output, const std::vector<DType>& known) {
    const auto typeOfInput = [&](size_t index) {
        return index < node.inputs.size() && node.inputs[index] != noValue ? known[node.inputs[index]] : DType::Unknown;
    };
    if (const DType nested = nestedType(shapes, node, output); nested != DType::Unknown) return nested;
    if (!node.row || !node.domain.empty() || node.row->kind == OpKind::Control) {
        return node.type == "Identity" ? typeOfInput(0) : DType::Unknown;
    }
    for (const char* name : {"to", "dtype", "output_dtype"}) {
        const Attribute* attribute = node.attribute(name);
        if (attribute && attribute->as<int64_t>()) return onnx::dtypeNumbered(*attribute->as<int64_t>());
    }
    if (node.type == "ConstantOfShape") {
        const Attribute* value = node.attribute("value");
        return value && value->as<WeightPtr>() ? (*value->as<WeightPtr>())->type().dtype : DType::Float32;
    }
    for (const Exception& exception : exceptions) {
        if (output < exception.firstOutput || std::ranges::count(splitList(exception.types, ' '), node.type) == 0)
            continue;
        return exception.likeInput < 0 ? exception.fixed : typeOfInput(exception.likeInput);
    }
    return node.row->kind == OpKind::Quantization ? DType::Unknown : typeOfInput(0);
}

}  // namespace

std::vector<DType> elementTypesOf(const Shapes& shapes) {
    const Graph& graph = *shapes.graph;
    std::vector<DType> known;
    for (int id = 0; id < graph.values.size(); ++id) {
        const TensorType* type = shapes.type(ValueId(id));
        known.push_back(type ? type->dtype : declaredType(graph.values[id]));
    }
    for (const Node& node : graph.nodes) {
        for (size_t index = 0; index < node.outputs.size() && node.opset > 0; ++index) {
            const ValueId output = node.outputs[index];
            if (output != noValue && known[output] == DType::Unknown)
                known[output] = outputType(shapes, node, index, known);
        }
    }
    return known;
}

}  // namespace kerf
