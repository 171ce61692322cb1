#include "engine/runtime/trace.h"

#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/lowering/op_error.h"

namespace kerf {
namespace {

bool isStateful(const Program& program) {
    return std::ranges::any_of(program.instructions, [](const Instruction& i) { return i.op.traits().stateful; }) ||
           std::ranges::any_of(program.slots, [](const Slot& slot) { return slot.type.dtype == DType::Handle; });
}

}  // namespace

TensorType checkedType(const Value& input, const Tensor& tensor) {
    TensorType type = tensor.type();
    if (!input.declared) return type;
    const bool fits = input.declared->dtype == type.dtype && input.declared->rank() == type.rank();
    require(fits || input.declaredIsExample || type.dtype == DType::Handle, "input \"{}\" must be {}, but is {}",
            input.source, *input.declared, type);
    if (input.declared->dtype == type.dtype) type.quantization = input.declared->quantization;
    return type;
}

std::vector<ValueId> argumentsOf(const Graph& graph, const Executor::Setup& setup) {
    std::vector<bool> fixed(graph.values.size());
    for (const auto& [value, weight] : setup.constants) fixed[value] = true;
    std::vector<ValueId> arguments = graph.inputs;
    arguments.insert(arguments.end(), graph.captures.begin(), graph.captures.end());
    std::erase_if(arguments, [&](ValueId value) { return fixed[value]; });
    return arguments;
}

std::unique_ptr<Trace> traceNet(const Graph& graph, const Executor::Setup& setup, Inputs inputs,
                                std::vector<TimedStep>* steps) {
    auto trace = std::make_unique<Trace>();
    Program& program = trace->program;
    Builder builder(program, Builder::Mode::Tracing);
    LoweringContext context{builder};
    GraphLowering lowering(context, graph);

    for (const auto& [value, weight] : setup.constants) lowering.bind(value, builder.weight(weight));
    const std::vector<ValueId> arguments = argumentsOf(graph, setup);
    require(arguments.size() == inputs.size(), "the net takes {} inputs, but gets {}", arguments.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        const Value& value = graph.values[arguments[i]];
        // A nested net's declared types are often those of its first iteration only.
        const bool isOwn = graph.captures.empty() && i < graph.inputs.size();
        const Wire wire = inputs[i] ? builder.input(isOwn ? checkedType(value, inputs[i]) : inputs[i].type()) : Wire();
        if (wire) program.setValue(wire.slot(), inputs[i]);
        lowering.bind(arguments[i], wire);
        trace->inputs.push_back(wire.slot());
    }

    std::vector<bool> needed(graph.nodes.size());
    for (const NodeId node : nodesFeeding(graph, setup.fetch)) needed[node] = true;
    trace->stageOf.resize(graph.nodes.size());
    for (size_t stage = 0; stage < setup.schedule.size(); ++stage) {
        for (const NodeId node : setup.schedule[stage].nodes) {
            trace->stageOf[node] = int(stage);
            if (!needed[node]) continue;
            setup.progress.checkCancelled();
            const Stopwatch watch;
            builder.setOrigin(node);
            blaming(node, [&] { lowering.lower(node); });
            if (!steps) continue;
            for (const ValueId output : graph.nodes[node].outputs) {
                if (output != noValue && lowering.find(output)) program.evaluate(lowering.find(output).slot());
            }
            steps->push_back(
                {.label = graph.nodes[node].type, .device = hostDevice, .nodes = {{node, 1}}, .time = watch.elapsed()});
        }
    }
    for (const ValueId value : setup.fetch) trace->results.push_back(lowering.wire(value).slot());
    trace->stateful = isStateful(program);
    return trace;
}

}  // namespace kerf
