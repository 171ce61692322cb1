#include "engine/transform/parameters.h"

#include "engine/ir/dialect.h"
#include "engine/ir/graph/captures.h"
#include "engine/ir/graph/nested.h"

namespace kerf {
namespace {

/// The op that reads a value, and as which input. That tells what the value's elements mean.
struct Use {
    const Node* node = nullptr;
    int input = 0;
};

bool isScaleOrZeroPoint(const Use& use) {
    const std::string_view name = use.node->row ? inputName(*use.node->row, use.input) : "";
    return name.ends_with("_scale") || name.starts_with("scales") || name.find("zero_point") != name.npos;
}

double parametersIn(const TensorType& type, const Use& use) {
    const auto elements = double(type.elements().value());
    if (!use.node) return elements;
    if (isScaleOrZeroPoint(use)) return 0;
    if (type.dtype != DType::UInt8 || elements == 0 || type.rank() == 0) return elements;
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        if (const std::optional<double> packed = dialect->packedParameters(*use.node, use.input, type)) return *packed;
    }
    return elements;
}

/// Adds the parameters of `graph` to `count`, and gives the use of each of its values. A value that passes into a
/// nested net has the use that it has there.
std::vector<Use> addParameters(const Graph& graph, double& count) {
    std::vector<Use> uses(graph.values.size());
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
        const auto useAs = [&](ValueId value, const Use& use) {
            if (value != noValue && use.node) uses[value] = use;
        };
        for (int input = 0; input < std::ssize(node->inputs); ++input) useAs(node->inputs[input], {&*node, input});
        // A table that is tied to a product's weight is that weight, reshaped.
        const bool passesOn = (node->type == "Reshape" || node->type == "Identity") && !node->inputs.empty() &&
                              !node->outputs.empty() && node->outputs[0] != noValue;
        if (passesOn) useAs(node->inputs[0], uses[node->outputs[0]]);
        const bool makesWeight = node->inputs.empty() && !node->outputs.empty() && node->outputs[0] != noValue;
        for (const Attribute& attribute : node->attributes) {
            if (const auto* weight = attribute.as<WeightPtr>())
                count += parametersIn((*weight)->type(), makesWeight ? uses[node->outputs[0]] : Use());
            const auto* nested = attribute.as<GraphPtr>();
            if (!nested) continue;
            const std::vector<Use> inner = addParameters(**nested, count);
            for (const auto& [capture, outer] : capturedValues(graph, *node, **nested)) useAs(outer, inner[capture]);
            if (!functionBodyOf(*node)) continue;
            const std::vector<ValueId> arguments = node->reads();
            for (size_t i = 0; i < std::min(arguments.size(), (*nested)->inputs.size()); ++i)
                useAs(arguments[i], inner[(*nested)->inputs[i]]);
        }
    }
    for (size_t value = 0; value < uses.size(); ++value) {
        if (const WeightPtr& weight = graph.values[value].weight) count += parametersIn(weight->type(), uses[value]);
    }
    return uses;
}

}  // namespace

double parameterCountOf(const Graph& graph) {
    double count = 0;
    addParameters(graph, count);
    return count;
}

}  // namespace kerf
