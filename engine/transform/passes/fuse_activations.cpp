// A spelled-out Gelu, HardSwish or Swish becomes one op, where the net's opset has it.

#include "engine/ir/patterns/activation.h"
#include "engine/transform/passes/region.h"

namespace kerf::passes {
namespace {

std::pair<NodeEmitter::Activation, std::string_view> opAndNameOf(ActivationMatch::Kind kind) {
    switch (kind) {
    case ActivationMatch::Kind::Gelu: return {NodeEmitter::Activation::Gelu, "Gelu"};
    case ActivationMatch::Kind::GeluTanh: return {NodeEmitter::Activation::GeluTanh, "Gelu"};
    case ActivationMatch::Kind::HardSwish: return {NodeEmitter::Activation::HardSwish, "HardSwish"};
    default: return {NodeEmitter::Activation::Swish, "Swish"};
    }
}

}  // namespace

void fuseActivations(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const NodeId id : rewriter.rewritableNodes()) {
        if (net.type(net.output(id))->dtype != DType::Float32) continue;
        const std::optional<ActivationMatch> match = matchActivation(net.program(), net.slot(net.output(id)));
        if (!match || match->slope != 1 || match->factor != 1) continue;
        const std::optional<Region> region = regionOf(rewriter, match->input, id);
        if (!region) continue;
        const auto [op, name] = opAndNameOf(match->kind);
        PatchBuilder builder(rewriter);
        builder.changesRounding();
        builder.replace(net.output(id), builder.emitter().activation(op, builder.use(region->input)));
        if (builder.patch().body.nodes.size() >= region->nodes.size()) continue;
        builder.commit(region->nodes, fmt::format("Fused {} into {}", describeNodes(net.graph(), region->nodes), name));
    }
}

}  // namespace kerf::passes
