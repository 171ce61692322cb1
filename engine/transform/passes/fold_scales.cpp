// Ops that scale and shift each channel (BatchNorm, Mul, Div, Add, Sub, Neg) fold into the layer before them:
//   (W x + b) * f + s  =  (W * f) x + (b * f + s)
// That layer may be a Conv, a ConvTranspose, a matrix product or a normalization. It gets weights of its own, since
// others may read the old ones. With no such layer, a chain of these ops becomes one Mul and one Add.
// Nothing is folded that would overflow or underflow a 16-bit weight.

#include "engine/ir/lowering/compose.h"
#include "engine/ir/lowering/op_definition.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/patterns/affine.h"
#include "engine/transform/passes/layers.h"
#include "engine/transform/passes/narrowing.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

/// A node whose second input scales each output channel, and whose third, if any, is added to it.
struct Layer {
    int axis;        ///< Of the channels in the output.
    int weightAxis;  ///< Of the output channels in the weight.
    /// A transposed convolution lists each group's channels along `weightAxis`, and the groups along axis 0.
    int64_t groups = 1;
};

ValueId biasOf(const Node& node) { return node.inputs.size() > 2 ? node.inputs[2] : noValue; }

std::optional<Layer> convolutionOf(const GraphAnalysis& net, NodeId id) {
    const ImageOp op = imageOpOf(net, id);
    const ConvTranspose* transposed = op ? op.instruction->op.as<ConvTranspose>() : nullptr;
    if (!op || (!transposed && !op.instruction->op.is<Conv>())) return std::nullopt;
    if (!isImageInput(net, op, op.instruction->inputs[1], net.graph().nodes[id].inputs[1])) return std::nullopt;
    const int axis = op.channelsLast ? net.type(net.output(id))->rank() - 1 : 1;
    return transposed ? Layer{axis, axis, transposed->groups} : Layer{axis, 0};
}

std::optional<Layer> productOf(const GraphAnalysis& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    const TensorType& type = *net.type(net.output(id));
    const Instruction* instruction = net.instructionMaking(id, net.slot(net.output(id)));
    if (instruction && instruction->op.is<Reshape>()) instruction = net.instructionMaking(id, instruction->inputs[0]);
    const bool addsBiasItself = instruction && instruction->op.is<MatMul>() && instruction->inputs.size() > 2;
    if (biasOf(node) != noValue && !addsBiasItself) {
        if (!isFn(instruction, Fn::Add) || instruction->inputs[1] != net.slot(biasOf(node))) return std::nullopt;
        instruction = net.instructionMaking(id, instruction->inputs[0]);
    }
    const MatMul* product = instruction ? instruction->op.as<MatMul>() : nullptr;
    if (!product || instruction->inputs[1] != net.slot(node.inputs[1]) || net.type(node.inputs[1])->rank() != 2)
        return std::nullopt;
    const Layer layer{type.rank() - 1, product->transposeB ? 0 : 1};
    const bool endsInChannels =
        type.rank() > 0 && type.shape.back() == net.type(node.inputs[1])->shape[layer.weightAxis];
    return endsInChannels && node.type != "Einsum" ? std::optional(layer) : std::nullopt;
}

std::optional<Layer> normalizationOf(const GraphAnalysis& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    const int rank = net.type(net.output(id))->rank();
    if (biasOf(node) == noValue || net.type(node.inputs[1])->rank() != 1) return std::nullopt;
    const Instruction* instruction = net.instructionMaking(id, net.slot(net.output(id)));
    const bool channelsLast = instruction && instruction->op.is<Transpose>();
    if (channelsLast || (instruction && instruction->op.is<Cast>()))
        instruction = net.instructionMaking(id, instruction->inputs[0]);
    if (!isFn(instruction, Fn::Add) || !isFn(net.instructionMaking(id, instruction->inputs[0]), Fn::Mul))
        return std::nullopt;
    const std::optional<int> axis = varyingAxis(net.program().type(instruction->inputs[1]).shape, rank);
    if (!axis || *axis == Affine::noAxis) return std::nullopt;
    return Layer{channelsLast ? rank - 1 : *axis, 0};
}

std::optional<Layer> layerOf(const GraphAnalysis& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    if (!node.domain.empty() || node.inputs.size() < 2 || !net.isConstant(node.inputs[1])) return std::nullopt;
    if (biasOf(node) != noValue && !net.isConstant(biasOf(node))) return std::nullopt;
    std::optional<Layer> layer;
    if (node.row->kind == OpKind::Normalization) layer = normalizationOf(net, id);
    if (node.row->kind == OpKind::Layer) layer = convolutionOf(net, id);
    if (node.row->kind == OpKind::Layer && !layer) layer = productOf(net, id);
    if (!layer) return layer;
    const Dim& channels = net.type(net.output(id))->shape[layer->axis];
    const TensorType* bias = biasOf(node) == noValue ? nullptr : net.type(biasOf(node));
    const bool fits = channels == net.type(node.inputs[1])->shape[layer->weightAxis] * layer->groups &&
                      (!bias || (bias->rank() > 0 && bias->shape.back() == channels && bias->elements() == channels));
    return fits ? layer : std::nullopt;
}

struct AffineOp {
    ValueId input;
    Affine map;
};

/// What a node does, if it only scales and shifts a float tensor by constants, as BatchNorm, Mul, Sub and Neg may.
std::optional<AffineOp> affineOpOf(const GraphAnalysis& net, NodeId node) {
    if (!net.isRewritable(node)) return std::nullopt;
    const OpKind kind = net.graph().nodes[node].row->kind;
    const TensorType& type = *net.type(net.output(node));
    if ((kind != OpKind::Math && kind != OpKind::Normalization) || elementBits(type.dtype) < 16) return std::nullopt;

    std::optional<Affine> map;
    Ints axes = axisRange(0, type.rank());  // Where each axis of `slot` ends up in the output.
    SlotId slot = net.slot(net.output(node));
    while (const Instruction* instruction = net.instructionMaking(node, slot)) {
        if (const auto* transpose = instruction->op.as<Transpose>()) {
            const Ints after = axes;
            for (size_t axis = 0; axis < after.size(); ++axis) axes[transpose->perm[axis]] = after[axis];
            slot = instruction->inputs[0];
        } else if (instruction->op.is<Cast>() && kind == OpKind::Normalization) {
            slot = instruction->inputs[0];  // It works in a wider type.
        } else {
            std::optional<AffineMatch> match = matchAffine(net.program(), *instruction);
            if (!match) return std::nullopt;
            if (match->map.axis != Affine::noAxis) match->map.axis = int(axes[match->map.axis]);
            map = match->map.then(map.value_or(Affine()));
            if (!map) return std::nullopt;
            slot = match->input;
        }
    }
    const ValueId input = net.inputWith(node, slot);
    if (!map || input == noValue || *net.type(input) != type || !std::ranges::is_sorted(axes)) return std::nullopt;
    return AffineOp{input, std::move(*map)};
}

struct Chain {
    std::vector<NodeId> nodes;
    Affine map;
};

/// Extends the chain by the ops that alone read what comes before them.
void follow(const Rewriter& rewriter, ValueId value, Chain& chain) {
    const GraphAnalysis& net = rewriter.net();
    while (chain.nodes.size() < maxChainLength) {
        const NodeId next = net.soleReader(value);
        const std::optional<AffineOp> op = rewriter.isFree(next) ? affineOpOf(net, next) : std::nullopt;
        std::optional<Affine> both = op && op->input == value ? chain.map.then(op->map) : std::nullopt;
        if (!both) return;
        chain.map = std::move(*both);
        chain.nodes.push_back(next);
        value = net.output(next);
    }
}

/// Null if its type cannot hold the products.
WeightPtr scaledWeight(const WeightPtr& weight, const Layer& layer, const Affine& map) {
    const DType dtype = weight->type().dtype;
    const auto fold = [=] { return map.foldIntoWeight(weight->load(), layer.weightAxis, layer.groups); };
    if (elementBits(dtype) < 32 && !survivesNarrowing(fold(), dtype)) return nullptr;
    return std::make_shared<Weight>(weight->type(), [=] { return fold().cast(dtype); });
}

/// Applies `map` with at most a Mul and an Add.
ValueId emitAffine(PatchBuilder& builder, ValueId x, const Affine& map, const TensorType& type) {
    if (!staysFinite(map.shift, type.dtype)) return noValue;
    for (const auto& [fn, operand] : map.operations(type))
        x = builder.emitter().arithmetic(fn, x, builder.emitter().constant(operand));
    return x;
}

ValueId emitBias(PatchBuilder& builder, const GraphAnalysis& net, ValueId bias, const Affine& map,
                 const TensorType& fallback) {
    const WeightPtr weight = net.constant(bias);
    if (bias != noValue && !weight) return noValue;
    const Tensor old = weight ? weight->load() : Tensor::zeros(fallback.dtype, toInts(fallback.shape));
    const std::vector<double> values = map.foldIntoBias(old);
    if (!staysFinite(values, old.dtype())) return noValue;
    return builder.emitter().constant(Tensor::of(old.dims(), values).cast(old.dtype()),
                                      weight ? net.graph().values[bias].name + "_folded" : "");
}

bool foldIntoLayer(Rewriter& rewriter, NodeId id, const Layer& layer) {
    const GraphAnalysis& net = rewriter.net();
    const Graph& graph = net.graph();
    Chain chain{{}, {.axis = layer.axis}};
    follow(rewriter, net.output(id), chain);
    if (chain.nodes.empty()) return false;
    Node node = graph.nodes[id];
    const ValueId old = node.inputs[1];
    const bool takesBias = !inputName(*node.row, 2).empty();
    const bool keepsAdd = !takesBias && chain.map.shifts();
    const bool bloats = net.soleReader(old) != id && net.type(old)->bytes().value() > net.maxGrowth();
    const WeightPtr weight = net.constant(old);
    if (!weight || (keepsAdd && chain.nodes.size() == 1 && !chain.map.scales()) || (chain.map.scales() && bloats))
        return false;

    const TensorType& type = *net.type(net.output(id));
    PatchBuilder builder(rewriter);
    if (chain.map.roundings > 0) builder.changesRounding();
    const ValueId bias = biasOf(node);
    for (ValueId& input : node.inputs) input = builder.use(input);
    if (chain.map.scales()) {
        const WeightPtr folded = scaledWeight(weight, layer, chain.map);
        if (!folded) return false;
        node.inputs[1] = builder.emitter().weight(folded, graph.values[old].name + "_folded");
    }
    if (takesBias && (bias != noValue || chain.map.shifts())) {
        node.inputs.resize(std::max<size_t>(node.inputs.size(), 3));
        node.inputs[2] = emitBias(builder, net, bias, chain.map, type.withShape({type.shape[layer.axis]}));
        if (node.inputs[2] == noValue) return false;
        if (bias == noValue) eraseAttributes(node, {"beta", "no_bias"});
    }
    ValueId result = builder.emitter().repeat(node, node.inputs);
    if (keepsAdd) {
        std::ranges::fill(chain.map.factor, 1);
        result = emitAffine(builder, result, chain.map, type);
    }
    builder.replace(net.output(chain.nodes.back()), result);
    const std::string summary = fmt::format("Folded {} into {}", describeNodes(graph, chain.nodes), graph.describe(id));
    chain.nodes.push_back(id);
    return builder.commit(chain.nodes, summary);
}

void mergeChain(Rewriter& rewriter, NodeId id) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId next = net.soleReader(net.output(id));
    const std::optional<AffineOp> first = net.isRewritable(next) ? affineOpOf(net, id) : std::nullopt;
    if (!first) return;
    Chain chain{{id}, first->map};
    follow(rewriter, net.output(id), chain);
    const TensorType& type = *net.type(first->input);
    if (!chain.map.shortens(chain.nodes.size(), type.dtype)) return;
    PatchBuilder builder(rewriter);
    // Plain arithmetic is often exact, as on whole numbers, and then so are the sums of a layer after it.
    if (chain.map.roundings > 1) builder.changesRounding(StepReach::PastLayer);
    builder.replace(net.output(chain.nodes.back()), emitAffine(builder, builder.use(first->input), chain.map, type));
    builder.commit(chain.nodes, "Merged " + describeNodes(net.graph(), chain.nodes));
}

}  // namespace

void foldScales(Rewriter& rewriter) {
    for (const NodeId id : rewriter.rewritableNodes()) {
        if (!rewriter.isFree(id)) continue;
        const std::optional<Layer> layer = layerOf(rewriter.net(), id);
        if (!layer || !foldIntoLayer(rewriter, id, *layer)) mergeChain(rewriter, id);
    }
}

}  // namespace kerf::passes
