// Activations that are spelled out become one op, where the net's vocabulary has it. Each is x times a gate:
//   Gelu        x * 0.5 * (1 + erf(x / sqrt(2)))
//   GeluTanh    x * 0.5 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
//   HardSwish   x * clip(x + 3, 0, 6) / 6,  or  x * clip(x / 6 + 0.5, 0, 1)
//   Swish       x * sigmoid(x)

#include <cmath>
#include <numbers>

#include "engine/transform/passes/patterns.h"

namespace kerf::passes {
namespace {

using Activation = NodeEmitter::Activation;

struct Gate {
    Activation kind;
    std::string_view name;
    SlotId input;
    double coefficient;  ///< Of the product of the input and the gate.
};

SlotId firstOperand(const GraphAnalysis& net, SlotId slot, Fn fn) {
    const std::span<const SlotId> operands = operandsOf(net, slot, fn);
    return operands.empty() ? noSlot : operands[0];
}

SlotId unscaled(const GraphAnalysis& net, SlotId slot, double factor) {
    const SlotId multiplied = operandBeside(net, slot, Fn::Mul, factor);
    return multiplied != noSlot ? multiplied : operandBeside(net, slot, Fn::Div, 1 / factor);
}

SlotId unclipped(const GraphAnalysis& net, SlotId slot, double high) {
    return operandBeside(net, operandBeside(net, slot, Fn::Min, high), Fn::Max, 0);
}

/// The x of x + 0.044715 * x^3.
SlotId cubicInput(const GraphAnalysis& net, SlotId slot) {
    const std::span<const SlotId> terms = operandsOf(net, slot, Fn::Add);
    for (size_t i = 0; i < terms.size(); ++i) {
        if (productOf(net, terms[1 - i], terms[i]).is(0.044715, {terms[i], terms[i], terms[i]})) return terms[i];
    }
    return noSlot;
}

std::optional<Gate> gateOf(const GraphAnalysis& net, SlotId slot) {
    const SlotId curve = operandBeside(net, slot, Fn::Add, 1);
    const Gate gates[] = {
        {Activation::Gelu, "Gelu", unscaled(net, firstOperand(net, curve, Fn::Erf), 1 / std::numbers::sqrt2), 0.5},
        {Activation::GeluTanh, "Gelu",
         cubicInput(net, unscaled(net, firstOperand(net, curve, Fn::Tanh), std::sqrt(2 / std::numbers::pi))), 0.5},
        {Activation::HardSwish, "HardSwish", operandBeside(net, unclipped(net, slot, 6), Fn::Add, 3), 1.0 / 6},
        {Activation::HardSwish, "HardSwish",
         unscaled(net, operandBeside(net, unclipped(net, slot, 1), Fn::Add, 0.5), 1.0 / 6), 1},
        {Activation::Swish, "Swish", firstOperand(net, slot, Fn::Sigmoid), 1},
    };
    const auto* found = std::ranges::find_if(gates, [](const Gate& gate) { return gate.input != noSlot; });
    return found == std::end(gates) ? std::nullopt : std::optional(*found);
}

}  // namespace

void fuseActivations(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const NodeId id : rewriter.plainNodes()) {
        const SlotId result = net.slot(net.output(id));
        const bool isProduct = !operandsOf(net, result, Fn::Mul).empty() || !operandsOf(net, result, Fn::Div).empty();
        if (!isProduct || net.program().type(result).dtype != DType::Float32) continue;
        for (const SlotId factor : productOf(net, result).factors) {
            const std::optional<Gate> gate = gateOf(net, factor);
            if (!gate || !productOf(net, result, gate->input).is(gate->coefficient, {gate->input, factor})) continue;
            const std::optional<Region> region = regionOf(rewriter, gate->input, id);
            if (!region) continue;
            PatchBuilder draft(rewriter);
            draft.changesRounding();
            draft.replace(net.output(id), draft.spell().activation(gate->kind, draft.use(region->input)));
            if (draft.patch().body.nodes.size() >= region->nodes.size()) continue;
            draft.commit(region->nodes,
                         fmt::format("Fused {} into {}", describeNodes(net.graph(), region->nodes), gate->name));
        }
    }
}

}  // namespace kerf::passes
