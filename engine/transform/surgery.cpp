#include "engine/transform/surgery.h"

#include <set>
#include <unordered_map>

#include "engine/base/real_number.h"
#include "engine/base/text.h"
#include "engine/ir/graph/names.h"
#include "engine/transform/rewrite/patch.h"
#include "engine/transform/stored_types.h"

namespace kerf {
namespace {

Model withGraph(Model model, Graph graph) {
    model.graph = std::make_shared<const Graph>(std::move(graph));
    return model;
}

bool contains(std::span<const ValueId> values, ValueId value) { return std::ranges::count(values, value) > 0; }

void setName(Graph& graph, ValueId id, const std::string& name) {
    const CaptureNames names{{graph.values[id].source, name}};
    for (Node& node : graph.nodes) {
        if (contains(node.captures, id)) renameCaptures(node, names);
    }
    graph.values[id].name = graph.values[id].source = name;
}

/// Callers tell inputs and outputs apart by name, and versions of a blob share theirs.
void separateBoundaryNames(Graph& graph) {
    std::unordered_map<std::string, ValueId> owners;
    for (const auto* values : {&graph.inputs, &graph.outputs}) {
        for (const ValueId id : *values) {
            const Value& value = graph.values[id];
            if (owners.try_emplace(value.source, id).first->second != id) setName(graph, id, std::string(value.name));
        }
    }
}

bool haveOneRankAndType(const TensorType* a, const TensorType* b) {
    return a && b && a->dtype == b->dtype && a->rank() == b->rank();
}

/// Whether no later shape can tell one tensor from the other. Integers may be the sizes of later tensors.
bool areInterchangeable(const TensorType* a, const TensorType* b) {
    return a && b && *a == *b && !isInteger(a->dtype) && a->dtype != DType::Handle;
}

/// For a graph in which only the attributes of `node` have changed.
Model withEditedOp(const Model& model, Graph graph, NodeId node) {
    Model edited = withGraph(model, graph);
    if (!model.dialect->traits().declaresTypes) return edited;
    const ShapesPtr before = inferShapes(model.graph);
    const ShapesPtr after = inferShapes(edited.graph);
    const auto allOutputs = [&](auto compare) {
        return std::ranges::all_of(graph.nodes[node].outputs, [&](ValueId value) {
            return value == noValue || compare(before->type(value), after->type(value));
        });
    };
    if (after->nodes[node].isLowered() && allOutputs(areInterchangeable)) return edited;
    const bool keepsRanks = allOutputs(haveOneRankAndType);
    return withGraph(model,
                     StoredTypes::of(model.dialect).afterEdit(std::move(graph), *before, std::array{node}, keepsRanks));
}

Model extract(const Model& model, const Shapes& shapes, const std::vector<NodeId>& nodes, std::span<const ValueId> from,
              std::span<const ValueId> outputs) {
    require(!nodes.empty(), "there is no op between those tensors");
    const std::unique_ptr<BoundaryTypes> types = StoredTypes::of(model.dialect).boundaryTypes(shapes);
    const bool declaresTypes = model.dialect->traits().declaresTypes;
    Graph whole = *types->graph();
    for (const ValueId input : from) whole.values[input].weight = nullptr;
    Graph part = extractGraph(whole, nodes, outputs);
    std::unordered_map<std::string_view, ValueId> originals;
    for (size_t id = 0; id < whole.values.size(); ++id) originals[whole.values[id].name] = ValueId(id);
    const auto originalOf = [&](ValueId id) { return originals.at(part.values[id].name); };

    std::ranges::stable_sort(part.inputs, {},
                             [&](ValueId id) { return std::ranges::find(from, originalOf(id)) - from.begin(); });
    for (size_t i = 0; i < from.size(); ++i) {
        require(i < part.inputs.size() && originalOf(part.inputs[i]) == from[i],
                "\"{}\" cannot be an input: the outputs do not depend on it, or they need the op that makes it",
                whole.values[from[i]].name);
    }
    for (const auto* values : {&part.inputs, &part.outputs}) {
        for (const ValueId id : *values) {
            Value& value = part.values[id];
            const ValueId original = originalOf(id);
            const bool isInput = values == &part.inputs;
            require(!isInput || types->canDeclare(original),
                    "the type of \"{}\" is not known, so it cannot be an input", value.name);
            if (!isInput && !declaresTypes) continue;
            types->declare(value, original, shapes.type(original));
            value.declaredIsExample = !declaresTypes;
        }
    }
    separateBoundaryNames(part);
    return withGraph(model, std::move(part));
}

Attribute::Data parseAttribute(std::string_view text, const Attribute* before) {
    text = trimmed(text);
    const auto was = [&]<class... Kinds>() { return before && (before->as<Kinds>() || ...); };
    if (was.operator()<std::string>()) return std::string(text);
    require(!was.operator()<WeightPtr, GraphPtr, std::monostate>(), "it cannot be edited as text");
    const bool hasBrackets = text.starts_with('[') && text.ends_with(']');
    std::vector<std::string> words = splitList(hasBrackets ? text.substr(1, text.size() - 2) : text, ',');
    const bool isList = before ? !was.operator()<int64_t, float>() : hasBrackets || words.size() > 1;
    require(isList || words.size() == 1, "it takes one value, not \"{}\"", printable(text));
    if (was.operator()<std::vector<std::string>>()) return words;

    Ints integers;
    std::vector<float> reals;
    for (const std::string& word : words) {
        if (const std::optional<int64_t> integer = parseInteger(word)) integers.push_back(*integer);
        if (const std::optional<double> real = parseReal(word)) reals.push_back(float(*real));
    }
    using Data = Attribute::Data;
    if (integers.size() == words.size() && !was.operator()<float, std::vector<float>>())
        return isList ? Data(integers) : Data(integers[0]);
    require(!was.operator()<int64_t, Ints>(), "it takes whole numbers, not \"{}\"", printable(text));
    if (reals.size() == words.size()) return isList ? Data(reals) : Data(reals[0]);
    require(!before, "it takes numbers, not \"{}\"", printable(text));
    return isList ? Data(words) : Data(words[0]);
}

}  // namespace

Model extractBetween(const Model& model, const Shapes& shapes, std::span<const ValueId> from,
                     std::span<const ValueId> to) {
    const Graph& graph = *model.graph;
    if (to.empty()) to = graph.outputs;
    return extract(model, shapes, nodesFeeding(graph, to, from), from, to);
}

Model extractOps(const Model& model, const Shapes& shapes, std::span<const NodeId> nodes) {
    require(!nodes.empty(), "no op is chosen");
    const Graph& graph = *model.graph;
    const Readers readers(graph);
    std::set<NodeId> chosen(nodes.begin(), nodes.end());
    std::vector<ValueId> constants;
    std::vector<ValueId> outputs;
    for (const NodeId id : chosen) {
        const Node& node = graph.nodes[id];
        std::ranges::copy_if(node.reads(), std::back_inserter(constants),
                             [&](ValueId value) { return shapes.isConstant(value); });
        const auto isRead = [&](ValueId value) { return value != noValue && !readers.of(value).empty(); };
        const bool isEnd = std::ranges::none_of(node.outputs, isRead);
        for (const ValueId value : node.outputs) {
            if (value == noValue) continue;
            const bool leaves =
                std::ranges::any_of(readers.of(value), [&](NodeId reader) { return !chosen.contains(reader); });
            if (leaves || readers.isOutput(value) || (isEnd && value == node.outputs[0])) outputs.push_back(value);
        }
    }
    // A constant that follows from a fixed shape must not bring in the ops that make that tensor.
    std::vector<ValueId> data;
    for (size_t value = 0; value < graph.values.size(); ++value) {
        if (!shapes.isConstant(ValueId(value))) data.push_back(ValueId(value));
    }
    for (const NodeId id : nodesFeeding(graph, constants, data)) chosen.insert(id);
    return extract(model, shapes, {chosen.begin(), chosen.end()}, {}, outputs);
}

Model markOutput(const Model& model, const Shapes& shapes, ValueId value) {
    Graph graph = *model.graph;
    require(!contains(graph.outputs, value), "\"{}\" is an output already", graph.values[value].name);
    graph.outputs.push_back(value);
    separateBoundaryNames(graph);
    if (model.dialect->traits().declaresTypes && !graph.values[value].declared) {
        // The caller's shapes may follow from hints, which the net does not store.
        const ShapesPtr stored = inferShapes(model.graph);
        const std::optional<TensorType> type = stored->type(value) ? std::optional(*stored->type(value))
                                               : shapes.type(value)
                                                   ? std::optional(withUnknownDims(*shapes.type(value)))
                                                   : std::nullopt;
        StoredTypes::of(model.dialect)
            .boundaryTypes(shapes)
            ->declare(graph.values[value], value, type ? &*type : nullptr);
    }
    return withGraph(model, std::move(graph));
}

Model unmarkOutput(const Model& model, ValueId value) {
    Graph graph = *model.graph;
    require(std::erase(graph.outputs, value) > 0, "\"{}\" is not an output", graph.values[value].name);
    require(!graph.outputs.empty(), "\"{}\" is the net's only output", graph.values[value].name);
    return withGraph(model, std::move(graph));
}

Model renameTensor(const Model& model, ValueId value, const std::string& name) {
    require(!name.empty(), "a tensor needs a name");
    const Value& old = model.graph->values[value];
    if (name == old.name && name == old.source) return model;
    require(name == old.name || Names(model.graph).fresh(name) == name, "the net already has a tensor \"{}\"",
            printable(name));
    Graph graph = *model.graph;
    setName(graph, value, name);
    return withGraph(model, std::move(graph));
}

Model renameOp(const Model& model, NodeId node, const std::string& name) {
    Graph graph = *model.graph;
    graph.nodes[node].name = name;
    require(name.empty() || std::ranges::count(graph.nodes, name, &Node::name) == 1, "the net already has an op \"{}\"",
            printable(name));
    return withGraph(model, std::move(graph));
}

Model setAttribute(const Model& model, NodeId node, const std::string& name, std::string_view text) {
    require(!name.empty(), "an attribute needs a name");
    Graph graph = *model.graph;
    Node& op = graph.nodes[node];
    putAttribute(op, name, withContext(fmt::format("\"{}\" of {}", printable(name), graph.describe(node)), [&] {
                     return parseAttribute(text, op.attribute(name));
                 }));
    return withEditedOp(model, std::move(graph), node);
}

Model removeAttribute(const Model& model, NodeId node, const std::string& name) {
    Graph graph = *model.graph;
    const Attribute* attribute = graph.nodes[node].attribute(name);
    require(attribute != nullptr, "{} has no attribute \"{}\"", graph.describe(node), printable(name));
    require(!attribute->as<GraphPtr>(), "a nested net cannot be removed");
    eraseAttributes(graph.nodes[node], {name});
    return withEditedOp(model, std::move(graph), node);
}

Model setInputShapes(const Model& model, const ShapeHints& types) {
    const Graph& graph = *model.graph;
    const ShapesPtr shapes = inferShapes(model.graph, types);
    std::vector<ValueId> inputs;
    for (const auto& [name, type] : types) {
        const auto isNamed = [&](ValueId input) { return graph.values[input].source == name; };
        const auto input = std::ranges::find_if(graph.inputs, isNamed);
        require(input != graph.inputs.end(), "\"{}\" is not an input of the net", printable(name));
        inputs.push_back(*input);
    }
    return withGraph(model, StoredTypes::of(model.dialect).withInputTypes(*shapes, inputs));
}

Model bypassOp(const Model& model, NodeId node) {
    const Graph& graph = *model.graph;
    const Node& op = graph.nodes[node];
    const Readers readers(graph);
    const auto isUsed = [&](ValueId value) {
        return value != noValue && (readers.isOutput(value) || !readers.of(value).empty());
    };
    const ShapesPtr shapes = inferShapes(model.graph);
    const std::vector<ValueId> reads = op.reads();
    require(!reads.empty() && !op.outputs.empty() && op.outputs[0] != noValue, "{} has nothing to pass on",
            graph.describe(node));
    require(std::none_of(op.outputs.begin() + 1, op.outputs.end(), isUsed),
            "{} cannot be bypassed: the net needs several of its outputs", graph.describe(node));
    const auto data = std::ranges::find_if(reads, [&](ValueId value) { return !shapes->isConstant(value); });

    const TargetOpset opset(model);
    PatchTree tree;
    std::vector<bool> isPinned(graph.values.size());
    for (const Node& other : graph.nodes) {
        tree.stays.push_back(opset.rules->hasEffects(graph, other) || std::ranges::none_of(other.outputs, isUsed));
        for (const ValueId value : opset.rules->pinsReads(other) ? other.reads() : std::vector<ValueId>())
            isPinned[value] = true;
    }
    for (size_t value = 0; value < isPinned.size(); ++value)
        tree.isRenamable.push_back(!isPinned[value] && !readers.isOutput(ValueId(value)));

    Patch& patch = tree.patches.emplace_back();
    const ValueId passed = data == reads.end() ? reads[0] : *data;
    patch.homes = {passed};
    ValueId result = patch.body.addValue({});
    if (isPinned[op.outputs[0]]) {
        result = opset.makeEmitter(patch.body)->copy(result);
        patch.homes.push_back(op.outputs[0]);
    }
    patch.replacements = {{op.outputs[0], result}};
    Graph edited = *applyPatches({model.graph, Origins(graph.nodes.size())}, tree, opset).graph;
    const TensorType* given = shapes->type(passed);
    const TensorType* replaced = shapes->type(op.outputs[0]);
    if (areInterchangeable(given, replaced)) return withGraph(model, std::move(edited));

    // If the op made an output of the net, another op now makes that.
    std::set<std::string_view> affected{graph.values[op.outputs[0]].name};
    for (const NodeId reader : readers.of(op.outputs[0])) {
        for (const ValueId value : graph.nodes[reader].outputs) {
            if (value != noValue) affected.insert(graph.values[value].name);
        }
    }
    std::vector<NodeId> ops;
    for (const Value& value : edited.values) {
        if (value.producer != noNode && affected.contains(value.name)) ops.push_back(value.producer);
    }
    return withGraph(
        model,
        StoredTypes::of(model.dialect).afterEdit(std::move(edited), *shapes, ops, haveOneRankAndType(given, replaced)));
}

}  // namespace kerf
