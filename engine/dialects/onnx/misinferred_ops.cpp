#include "engine/dialects/onnx/misinferred_ops.h"

#include "engine/dialects/onnx/node_emitter.h"
#include "engine/ir/graph/names.h"
#include "engine/ir/lowering/node_reader.h"

namespace kerf::onnx {
namespace {

/// Null unless the value is a small constant. Without `shapes`, as in a nested net, only a stored one is found.
WeightPtr constantIn(const Graph& graph, ValueId id, const Shapes* shapes) {
    if (shapes) {
        const bool isSmall = shapes->isConstant(id) && shapes->program.slots[shapes->slots[id]].isSmallConstant;
        return isSmall ? std::make_shared<Weight>(shapes->program.evaluate(shapes->slots[id])) : nullptr;
    }
    const Value& value = graph.values[id];
    if (value.producer == noNode) return std::ranges::count(graph.inputs, id) == 0 ? value.weight : nullptr;
    const Node& producer = graph.nodes[value.producer];
    if (producer.type != "Constant") return nullptr;
    const AttributeReader attributes(producer);
    return attributes.has("value_ints") ? std::make_shared<Weight>(Tensor::of(attributes.integers("value_ints")))
                                        : attributes.tensor("value");
}

/// ONNX Runtime reads a backward Slice that ends at the largest integer as "to the start", and ONNX's shape inference
/// as empty. They agree on a very negative end, which this gives. Null for any other op.
WeightPtr portableEnds(const Graph& graph, const Node& node, const Shapes* shapes) {
    if (node.type != "Slice" || node.inputs.size() != 5 || node.inputs[2] == noValue || node.inputs[4] == noValue)
        return nullptr;
    const WeightPtr givenEnds = constantIn(graph, node.inputs[2], shapes);
    const WeightPtr givenSteps = constantIn(graph, node.inputs[4], shapes);
    if (!givenEnds || !givenSteps) return nullptr;
    const Tensor given = givenEnds->load();
    const Ints steps = givenSteps->load().toInts();
    Ints ends = given.toInts();
    for (size_t i = 0; i < std::min(ends.size(), steps.size()); ++i) {
        if (steps[i] < 0 && (ends[i] == INT64_MAX || ends[i] == INT32_MAX)) ends[i] = -ends[i];
    }
    return ends == given.toInts() ? nullptr : std::make_shared<Weight>(Tensor::of(ends).cast(given.dtype()));
}

bool holdsBackwardSlice(const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
        return portableEnds(graph, node, nullptr) ||
               std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
                   return attribute.as<GraphPtr>() && holdsBackwardSlice(**attribute.as<GraphPtr>());
               });
    });
}

/// A nested net that holds none stays the same object, so that a function is saved as it was read.
void rewriteBackwardSlices(Graph& graph, Names& names, const Shapes* shapes) {
    for (Node& node : graph.nodes) {
        if (const WeightPtr ends = portableEnds(graph, node, shapes)) {
            const std::string name = names.fresh(graph.values[node.inputs[2]].name);
            node.inputs[2] = graph.addValue({.name = name, .source = name, .weight = ends});
        }
        for (Attribute& attribute : node.attributes) {
            if (!attribute.as<GraphPtr>() || !holdsBackwardSlice(**attribute.as<GraphPtr>())) continue;
            const auto nested = std::make_shared<Graph>(**attribute.as<GraphPtr>());
            rewriteBackwardSlices(*nested, names, nullptr);
            attribute = {attribute.name, GraphPtr(nested)};
        }
    }
}

/// With ceil_mode, runtimes drop a last window that would start in the padding, and ONNX's shape inference before opset
/// 22 counts it. They agree once the padding that no window reads is gone. Where input is left unread, they agree
/// without ceil_mode, and with padding for the windows that overhang.
void rewriteCeilMode(Node& pool, const Shape& input, const Shape& output) {
    const AttributeReader attributes(pool);
    if (!attributes.flag("ceil_mode") || attributes.text("auto_pad", "NOTSET") != "NOTSET") return;
    const Ints kernel = attributes.integers("kernel_shape");
    const size_t rank = kernel.size();
    const auto listed = [&](std::string_view name, size_t count, int64_t fallback) {
        Ints values = attributes.integers(name);
        values.resize(count, fallback);
        return values;
    };
    const Ints strides = listed("strides", rank, 1);
    const Ints dilations = listed("dilations", rank, 1);
    Ints pads = listed("pads", 2 * rank, 0);
    Ints trimmed = pads;
    bool dropsWindow = false;
    bool canFloor = true;
    for (size_t axis = 0; axis < rank; ++axis) {
        if (!input[2 + axis].isConstant()) {
            canFloor = canFloor && strides[axis] == 1;
            continue;
        }
        const int64_t lastEnd =
            (output[2 + axis].value() - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1;
        const int64_t needed = lastEnd - pads[axis] - input[2 + axis].value();
        dropsWindow = dropsWindow || needed < pads[rank + axis];
        // An average would count more padding, and runtimes refuse padding as wide as the kernel.
        if (needed > pads[rank + axis] && (attributes.flag("count_include_pad") || needed >= kernel[axis]))
            canFloor = false;
        trimmed[rank + axis] = std::min(needed, pads[rank + axis]);
        pads[rank + axis] = std::max(needed, pads[rank + axis]);
    }
    if (!dropsWindow) return;
    if (std::ranges::min(trimmed) >= 0) {
        putAttribute(pool, "pads", trimmed);
    } else if (canFloor) {
        eraseAttributes(pool, {"ceil_mode"});
        putAttribute(pool, "pads", pads);
    }
}

}  // namespace

void rewriteMisinferredOps(Graph& graph, const Shapes& shapes) {
    Names names(shapes.graph);
    rewriteBackwardSlices(graph, names, &shapes);
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        Node& node = graph.nodes[id];
        const bool isPool = node.type == "MaxPool" || node.type == "AveragePool" || node.type == "LpPool";
        if (!isPool || !node.domain.empty() || node.opset >= 22 || !shapes.nodes[id].isLowered()) continue;
        if (node.outputs[0] != noValue)
            rewriteCeilMode(node, shapes.type(node.inputs[0])->shape, shapes.type(node.outputs[0])->shape);
    }
}

}  // namespace kerf::onnx
