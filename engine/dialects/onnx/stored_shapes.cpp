#include "engine/dialects/onnx/stored_shapes.h"

#include <functional>
#include <utility>

#include "engine/dialects/onnx/value_types.h"

namespace kerf::onnx {
namespace {

Dim unknownDim() { return Dim::symbol("?"); }

bool isNameless(const Dim& dim) { return std::ranges::any_of(dim.symbols(), Symbols::isFresh); }

bool isTensor(const TensorType* type) { return type && type->dtype != DType::Handle; }

bool storesShape(const Value& value) {
    return value.declared && isTensor(&*value.declared) && !isDeclaredAsContainer(value);
}

bool storesType(const Value& value) {
    return value.declared || value.declaredDType != DType::Unknown || hasTypeEntry(value);
}

/// Gives the new form of a value of a nested net, if it changes. The type is null where inference cannot be relied on.
using NestedChange = std::function<std::optional<Value>(const Graph&, ValueId, const TensorType*)>;

/// Applies `change` at any depth. A nested net that does not change stays the same object, so a function is still saved
/// as it was read. `shapes` may be null.
bool changeNested(Node& node, const Graph& owner, const Shapes* shapes, const NestedChange& change) {
    bool isChanged = false;
    for (Attribute& attribute : node.attributes) {
        if (!attribute.as<GraphPtr>()) continue;
        const GraphPtr nested = *attribute.as<GraphPtr>();
        // A loop over sequences is unrolled, which leaves the types of its last iteration only.
        const auto isKnownTensor = [&](ValueId value) { return isTensor(shapes->type(owner, value)); };
        if (shapes && !std::ranges::all_of(node.reads(), isKnownTensor)) shapes = nullptr;
        std::shared_ptr<Graph> copy;
        const auto edited = [&]() -> Graph& { return *(copy = copy ? copy : std::make_shared<Graph>(*nested)); };
        for (size_t id = 0; id < nested->values.size(); ++id) {
            // Runtimes take a Loop's iteration number and condition in the form that its body declares.
            const bool isLoopHead = node.type == "Loop" && nested->inputs.size() >= 2 &&
                                    (id == nested->inputs[0] || id == nested->inputs[1]);
            if (isLoopHead || nested->values[id].weight) continue;
            const TensorType* type = shapes ? shapes->type(*nested, ValueId(id)) : nullptr;
            if (std::optional<Value> value = change(*nested, ValueId(id), isTensor(type) ? type : nullptr))
                edited().values[id] = std::move(*value);
        }
        for (size_t id = 0; id < nested->nodes.size(); ++id) {
            const auto isNet = [](const Attribute& inner) { return inner.as<GraphPtr>() != nullptr; };
            if (std::ranges::none_of(nested->nodes[id].attributes, isNet)) continue;
            if (Node inner = nested->nodes[id]; changeNested(inner, *nested, shapes, change))
                edited().nodes[id] = std::move(inner);
        }
        if (!copy) continue;
        attribute = {attribute.name, GraphPtr(std::move(copy))};
        isChanged = true;
    }
    return isChanged;
}

/// The types inside an op that stopped inference may be those of a first attempt.
const Shapes* ifLowered(const Shapes& shapes, NodeId node) {
    return shapes.nodes[node].isLowered() ? &shapes : nullptr;
}

/// What is left of a stored shape after an edit.
struct Loosening {
    bool keepsRanks = true;
    bool keepsNumbers = false;
    std::map<std::string, Dim> renamed{};  ///< With `keepsNumbers`: what the inputs' dim names have become.

    Dim applied(const Dim& dim) const {
        if (!keepsNumbers) return unknownDim();
        const auto found = renamed.find(toString(dim));
        return dim.isConstant() || found == renamed.end() ? dim : found->second;
    }

    void apply(Value& value) const {
        if (!keepsRanks) return dropDeclaredType(value);
        if (!keepsNumbers) dropElementShapes(value);
        if (!storesShape(value)) return;
        for (Dim& dim : value.declared->shape) dim = applied(dim);
    }
};

/// `ops`, and all that depend on them.
std::vector<NodeId> opsFrom(const Graph& graph, std::span<const NodeId> ops) {
    std::vector<bool> isReached(graph.nodes.size());
    for (const NodeId op : ops) isReached[op] = true;
    const auto comesFromThem = [&](ValueId value) {
        return graph.values[value].producer != noNode && isReached[graph.values[value].producer];
    };
    std::vector<NodeId> reached;
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        isReached[id] = isReached[id] || std::ranges::any_of(graph.nodes[id].reads(), comesFromThem);
        if (isReached[id]) reached.push_back(NodeId(id));
    }
    return reached;
}

/// The inferred type, with the stored dims that still hold: those that are `loosened` where inference has no name, and
/// the `stored` names of dims that are as they were `before`.
TensorType withFormerDims(TensorType type, const std::optional<TensorType>& stored,
                          const std::optional<TensorType>& loosened, const TensorType* before) {
    if (!stored || stored->rank() != type.rank()) return type;
    for (int axis = 0; axis < type.rank(); ++axis) {
        Dim& dim = type.shape[axis];
        if (dim.isConstant()) continue;
        if (!stored->shape[axis].isConstant() && before && before->rank() == type.rank() &&
            before->shape[axis] == dim) {
            dim = stored->shape[axis];
        } else if (loosened && isNameless(dim)) {
            dim = loosened->shape[axis];
        }
    }
    return type;
}

std::optional<Value> withInferredNumbers(const Graph& nested, ValueId id, const TensorType* type) {
    const Value& value = nested.values[id];
    if (!type || value.producer == noNode) return std::nullopt;
    if (!storesShape(value) || value.declared->rank() != type->rank()) return std::nullopt;
    Value result = value;
    for (int axis = 0; axis < type->rank(); ++axis) {
        if (type->shape[axis].isConstant()) result.declared->shape[axis] = type->shape[axis];
    }
    return result.declared == value.declared ? std::nullopt : std::optional(std::move(result));
}

Graph follow(Graph graph, const Shapes& before, std::span<const NodeId> edited, const Loosening& loosening) {
    const std::vector<NodeId> ops = opsFrom(graph, edited);
    const std::vector<Value> stored = graph.values;
    const auto loosenNested = [&](const Graph& nested, ValueId id, const TensorType*) -> std::optional<Value> {
        if (!storesType(nested.values[id])) return std::nullopt;
        Value value = nested.values[id];
        loosening.apply(value);
        const bool isSame = value.declared == nested.values[id].declared && value.record == nested.values[id].record;
        return isSame && loosening.keepsRanks ? std::nullopt : std::optional(std::move(value));
    };
    for (const NodeId op : ops) {
        changeNested(graph.nodes[op], graph, nullptr, loosenNested);
        for (const ValueId output : graph.nodes[op].outputs) {
            if (output != noValue) loosening.apply(graph.values[output]);
        }
    }

    const ShapesPtr shapes = inferShapes(std::make_shared<const Graph>(graph));
    const std::vector<ValueType> types = valueTypesOf(*shapes);
    const Readers readers(graph);
    std::unordered_map<std::string_view, const TensorType*> typesBefore;
    for (size_t id = 0; id < before.graph->values.size(); ++id)
        typesBefore[before.graph->values[id].name] = before.type(ValueId(id));
    for (const NodeId op : ops) {
        changeNested(graph.nodes[op], *shapes->graph, ifLowered(*shapes, op), withInferredNumbers);
        for (const ValueId id : graph.nodes[op].outputs) {
            if (id == noValue || !(stored[id].declared || readers.isOutput(id))) continue;
            Value& value = graph.values[id];
            if (isTensor(shapes->type(id)) && types[id].isTensor()) {
                if (!shapes->nodes[op].isLowered()) continue;
                value.declared = withFormerDims(*shapes->type(id), stored[id].declared, value.declared,
                                                typesBefore[stored[id].name]);
            } else if (readers.isOutput(id) && !storesType(value)) {
                // An output must have a type, and the one that it had is the best guess.
                if (!types[id].isKnown()) Loosening().apply(value = stored[id]);
                declareType(value, types[id], nullptr);
            }
        }
    }
    return graph;
}

/// Whether a net that declares `stored` has no right to be given `type`.
bool overrules(const TensorType& type, const TensorType& stored) {
    const auto fits = [](const Dim& dim, const Dim& wanted) { return !wanted.isConstant() || dim == wanted; };
    return type.dtype != stored.dtype || !std::ranges::equal(type.shape, stored.shape, fits);
}

bool contradicts(const TensorType* type, const Value& value) {
    if (!isTensor(type) || isDeclaredAsContainer(value)) return false;
    if (!value.declared) return value.declaredDType != DType::Unknown && value.declaredDType != type->dtype;
    const auto agree = [](const Dim& a, const Dim& b) { return !a.isConstant() || !b.isConstant() || a == b; };
    return type->dtype != value.declared->dtype || !std::ranges::equal(type->shape, value.declared->shape, agree);
}

/// ONNX Runtime gives tensors with equal dim names one buffer, and then fails if their sizes differ.
class DimNames {
public:
    /// Notes what the value's names stand for. With `mayDrop`, a name that already stands for something else goes.
    void add(Value& value, const TensorType* type, bool mayDrop) {
        if (!isTensor(type) || !storesShape(value) || value.declared->rank() != type->rank()) return;
        for (int axis = 0; axis < type->rank(); ++axis) {
            Dim& dim = value.declared->shape[axis];
            if (dim.isConstant() || isNameless(dim)) continue;
            const Dim& meaning = m_meanings.try_emplace(toString(dim), type->shape[axis]).first->second;
            if (mayDrop && meaning != type->shape[axis]) dim = unknownDim();
        }
    }

private:
    std::unordered_map<std::string, Dim> m_meanings;
};

}  // namespace

Graph withShapesFollowing(Graph edited, const Shapes& before, std::span<const NodeId> ops, bool keepsRanks) {
    return follow(std::move(edited), before, ops, {.keepsRanks = keepsRanks});
}

Graph withInputTypesStored(const Shapes& shapes, std::span<const ValueId> inputs) {
    Graph graph = *shapes.graph;
    const Readers readers(graph);
    Loosening loosening{.keepsNumbers = true};
    std::vector<NodeId> ops;
    std::vector<std::string> newNames;
    for (const ValueId input : inputs) {
        const TensorType& type = *shapes.type(input);
        const std::optional<TensorType> stored = std::exchange(graph.values[input].declared, type);
        std::ranges::copy(readers.of(input), std::back_inserter(ops));
        for (const Dim& dim : type.shape) newNames.push_back(toString(dim));
        if (!stored) continue;
        if (overrules(type, *stored)) loosening.keepsNumbers = false;
        if (type.rank() != stored->rank() || type.dtype != stored->dtype) loosening.keepsRanks = false;
        for (int axis = 0; loosening.keepsNumbers && axis < type.rank(); ++axis) {
            if (isNameless(stored->shape[axis])) continue;
            Dim& meaning = loosening.renamed.try_emplace(toString(stored->shape[axis]), type.shape[axis]).first->second;
            if (meaning != type.shape[axis]) meaning = unknownDim();
        }
    }
    // Elsewhere in the file, such a name meant another size.
    for (const std::string& name : newNames) loosening.renamed.try_emplace(name, unknownDim());
    return follow(std::move(graph), *inferShapes(shapes.graph), ops, loosening);
}

GraphPtr graphForParts(const Shapes& shapes) {
    std::vector<ValueId> inputs = shapes.graph->inputs;
    std::erase_if(inputs, [&](ValueId input) {
        const Value& value = shapes.graph->values[input];
        return !storesShape(value) || !shapes.type(input) || !overrules(*shapes.type(input), *value.declared);
    });
    Graph graph = inputs.empty() ? *shapes.graph : withInputTypesStored(shapes, inputs);
    for (size_t id = 0; id < graph.values.size(); ++id) {
        Value& value = graph.values[id];
        const TensorType* type = shapes.type(ValueId(id));
        const bool isList = type && type->dtype == DType::Int64 && type->rank() == 1 && isConstant(type->shape);
        const bool storesLength = value.declared && isConstant(value.declared->shape);
        if (isList && value.producer != noNode && !storesLength) value.declared = *type;
    }
    return std::make_shared<const Graph>(std::move(graph));
}

Graph withoutWrongShapes(const Shapes& shapes) {
    Graph graph = *shapes.graph;
    const auto dropIfWrong = [](const Graph& nested, ValueId id, const TensorType* type) -> std::optional<Value> {
        if (!contradicts(type, nested.values[id])) return std::nullopt;
        Value value = nested.values[id];
        dropDeclaredType(value);
        value.declaredDType = type->dtype;
        return value;
    };
    DimNames names;
    for (const ValueId input : graph.inputs) names.add(graph.values[input], shapes.type(input), false);
    std::vector<bool> isOutput(graph.values.size());
    for (const ValueId output : graph.outputs) {
        isOutput[output] = true;
        // onnx.checker would let a looser shape hide the weight's own from the ops that read it.
        Value& value = graph.values[output];
        if (value.weight && std::ranges::count(graph.inputs, output) == 0) value.declared = value.weight->type();
    }
    for (size_t op = 0; op < graph.nodes.size(); ++op) {
        if (!shapes.nodes[op].isLowered()) continue;
        changeNested(graph.nodes[op], *shapes.graph, &shapes, dropIfWrong);
        for (const ValueId id : graph.nodes[op].outputs) {
            if (id == noValue) continue;
            Value& value = graph.values[id];
            if (contradicts(shapes.type(id), value)) {
                dropDeclaredType(value);
                if (isOutput[id]) value.declared = *shapes.type(id);
            }
            names.add(value, shapes.type(id), !isOutput[id]);
        }
    }
    return graph;
}

}  // namespace kerf::onnx
