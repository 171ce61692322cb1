#include "engine/dialects/onnx/runtime_profile/input_shapes.h"

#include <set>
#include <utility>

#include "engine/ir/graph/captures.h"

namespace kerf::ort {
namespace {

/// An input of a kernel.
struct Operand {
    const Kernel* kernel;
    size_t position;

    bool operator==(const Operand&) const = default;
    std::optional<TensorType> typeIn(size_t run) const {
        const std::vector<TensorType> types = kernel->tensors("input_type_shape", run);
        return position < types.size() ? std::optional(types[position]) : std::nullopt;
    }
};

bool fits(const TensorType& seen, const Value& input) {
    if (!input.declared) return seen.dtype != DType::Unknown && input.declaredDType == seen.dtype;
    const auto agree = [](const Dim& declared, const Dim& size) { return !declared.isConstant() || declared == size; };
    return input.declared->dtype == seen.dtype && std::ranges::equal(input.declared->shape, seen.shape, agree);
}

void addWeightTypes(const Graph& graph, std::set<std::string>& types) {
    for (const Value& value : graph.values) {
        if (value.weight) types.insert(toString(value.weight->type()));
    }
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (const auto* weight = attribute.as<WeightPtr>()) types.insert(toString((*weight)->type()));
            if (const auto* nested = attribute.as<GraphPtr>()) addWeightTypes(**nested, types);
        }
    }
}

using Reads = std::map<ValueId, Operand>;

Reads directReads(const Trace& trace, const Matching& matching, size_t run);

/// The values of `graph` that the kernels of a body read, by all the node's nested nets that fit them best.
Reads capturedReads(const Trace& trace, const Graph& graph, const Node& node, const KernelList& body, size_t run) {
    Reads reads;
    int maxPlaced = -1;
    for (const Attribute& attribute : node.attributes) {
        if (!attribute.as<GraphPtr>()) continue;
        const InlinedNet net(**attribute.as<GraphPtr>());
        const Matching matching = matchByName(trace, net, body);
        int placed = 0;
        for (int position = 0; position < matching.kernelCount(); ++position) placed += matching.isPlaced(position);
        if (placed < maxPlaced) continue;
        const Reads inner = directReads(trace, matching, run);
        Reads own;
        for (const auto& [capture, outer] : capturedValues(graph, node, net.graph)) {
            if (inner.contains(capture)) own.emplace(outer, inner.at(capture));
        }
        if (placed > std::exchange(maxPlaced, placed)) reads = own;
        std::erase_if(reads,
                      [&](const auto& read) { return !own.contains(read.first) || own.at(read.first) != read.second; });
    }
    return reads;
}

/// For each input or capture of the net that a kernel surely reads: where.
Reads directReads(const Trace& trace, const Matching& matching, size_t run) {
    Reads reads;
    for (int position = 0; position < matching.kernelCount(); ++position) {
        if (!matching.isPlaced(position)) continue;
        const Kernel& kernel = matching.kernel(position);
        const InlinedNet::Op& op = matching.net().ops[matching.opsOf(position)[0]];
        if (op.node().type != kernel.type) continue;
        const size_t listed = kernel.tensors("input_type_shape", run).size();
        // Packed weights are missing from the list, which shifts what follows them.
        const bool isComplete = listed == op.reads.size() - op.node().captures.size();
        for (size_t i = 0; i < std::min({listed, op.reads.size(), isComplete ? listed : 1}); ++i) {
            if (op.reads[i].value != noValue) reads.try_emplace(op.reads[i].value, Operand{&kernel, i});
        }
        if (op.graph != &matching.net().graph) continue;
        for (const KernelList& body : kernel.bodies) reads.merge(capturedReads(trace, *op.graph, op.node(), body, run));
    }
    return reads;
}

/// The tensors that came from outside: each type that is read before any kernel has made it, and that no weight has.
std::vector<std::pair<TensorType, Operand>> outsideTensors(const Trace& trace, const Graph& graph, size_t run) {
    std::set<std::string> known;
    addWeightTypes(graph, known);
    std::vector<std::pair<TensorType, Operand>> found;
    for (const Kernel& kernel : trace.kernels) {
        const std::vector<TensorType> inputs = kernel.tensors("input_type_shape", run);
        for (size_t i = 0; i < inputs.size(); ++i) {
            if (known.insert(toString(inputs[i])).second) found.push_back({inputs[i], {&kernel, i}});
        }
        // A loop or a branch gives its outputs only after the kernels inside it.
        if (!kernel.bodies.empty()) continue;
        for (const TensorType& output : kernel.tensors("output_type_shape", run)) known.insert(toString(output));
    }
    return found;
}

/// Where the profile shows each input that has an open size.
Reads findInputs(const Trace& trace, const Matching& matching, size_t run) {
    const Graph& graph = matching.net().graph;
    const Reads direct = directReads(trace, matching, run);
    const std::vector<std::pair<TensorType, Operand>> outside = outsideTensors(trace, graph, run);
    Reads operands;
    for (const ValueId id : graph.inputs) {
        const Value& input = graph.values[id];
        if (input.weight || (input.declared && isConstant(input.declared->shape))) continue;
        const auto isLike = [&](const auto& tensor) { return fits(tensor.first, input); };
        if (direct.contains(id) && fits(direct.at(id).typeIn(run).value_or(TensorType{DType::Unknown}), input)) {
            operands.emplace(id, direct.at(id));
        } else if (std::ranges::count_if(outside, isLike) == 1) {
            operands.emplace(id, std::ranges::find_if(outside, isLike)->second);
        }
    }
    return operands;
}

}  // namespace

RunsOfOneShape commonestRuns(const Trace& trace, const Matching& matching) {
    const size_t lastRun = trace.runCount - 1;
    const Reads operands = findInputs(trace, matching, lastRun);
    std::map<std::string, RunsOfOneShape> byShapes;
    for (size_t run = 0; run < trace.runCount; ++run) {
        ShapeHints shapes;
        for (const auto& [input, operand] : operands) {
            // A run that takes another branch does not show the input there.
            if (const std::optional<TensorType> type =
                    operand.typeIn(run) ? operand.typeIn(run) : operand.typeIn(lastRun))
                shapes.emplace(matching.net().graph.values[input].source, *type);
        }
        byShapes.try_emplace(toString(shapes), RunsOfOneShape{shapes, {}}).first->second.runs.push_back(run);
    }
    return std::ranges::max_element(
               byShapes, {},
               [](const auto& entry) { return std::pair(entry.second.runs.size(), entry.second.runs.back()); })
        ->second;
}

}  // namespace kerf::ort
