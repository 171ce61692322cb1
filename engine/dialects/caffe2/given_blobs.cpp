#include "engine/dialects/caffe2/given_blobs.h"

#include <cmath>

#include "engine/base/text.h"
#include "engine/dialects/caffe2/ssa.h"
#include "engine/ir/lowering/node_reader.h"

namespace kerf::caffe2 {
namespace {

WeightPtr weightOf(const std::shared_ptr<const InitNet>& init, ValueId value) {
    const SlotId slot = init->shapes->slots[value];
    if (slot == noSlot) return nullptr;
    const Slot& known = init->shapes->program.slots[slot];
    if (known.weight) return known.weight;
    if (!isConstant(known.type.shape)) return nullptr;
    return std::make_shared<Weight>(known.type, [init, slot, value] {
        const std::scoped_lock lock(init->evaluating);
        const Program& program = init->shapes->program;
        return withContext(fmt::format("making \"{}\" in the init net", init->shapes->graph->values[value].source),
                           [&] {
                               Tensor tensor = program.evaluate(slot);
                               program.forgetValues();
                               return tensor;
                           });
    });
}

/// Infinite where only data decides.
double maxBytes(const TensorType& type) {
    double bytes = elementSize(type.dtype);
    for (const Dim& dim : type.shape) {
        if (!dim.bound()) return INFINITY;
        bytes *= double(*dim.bound());
    }
    return bytes;
}

/// By SlotId: the bytes of the largest tensor that is computed on the way to it.
std::vector<double> peakBytes(const Program& program) {
    std::vector<double> peaks(program.slots.size());
    for (const Instruction& instruction : program.instructions) {
        double peak = 0;
        for (const SlotId input : instruction.inputs) peak = std::max(peak, peaks[input]);
        for (const SlotId output : instruction.outputs) peak = std::max(peak, maxBytes(program.type(output)));
        for (const SlotId output : instruction.outputs) peaks[output] = peak;
    }
    return peaks;
}

/// Inferring shapes reads small weights, so one that comes from a huge fill would make opening the net run that fill.
bool hidesHugeTensor(const Weight& weight, double peak) {
    constexpr double harmlessBytes = 256 << 20;
    constexpr double plausibleRatio = 64;
    return peak > std::max(harmlessBytes, plausibleRatio * maxBytes(weight.type()));
}

bool isZeroFill(const Node& node, const Weight& weight) {
    if (node.type == "GivenTensorFill") return weight.type().elements() == 1 && weight.load().item() == 0;
    return node.type == "ConstantFill" && node.inputs.empty() && AttributeReader(node).real("value", 0) == 0;
}

}  // namespace

void GivenBlobs::addSaved(const NamedWeights& saved) {
    for (const auto& [name, weight] : saved) blobs[name] = {weight};
}

void GivenBlobs::addInitNet(const SourcePtr& source, const NetDef& net, const Progress& progress) {
    const auto always = [](const std::string&) { return true; };
    Graph rewritten =
        rewriteToSsa(source, net, {[&](const std::string& blob) { return blobs.contains(blob); }, always});
    std::erase_if(rewritten.inputs, [&](ValueId input) {
        const auto saved = blobs.find(rewritten.values[input].source);
        if (saved != blobs.end()) rewritten.values[input].weight = saved->second.weight;
        return saved != blobs.end();
    });
    const auto graph = std::make_shared<const Graph>(std::move(rewritten));
    const auto made = std::make_shared<InitNet>();
    made->source = source;
    made->def = &net;
    made->shapes = inferShapes(graph, {}, {}, progress);
    // Ops that build on a checkpoint cannot be saved without it, so their results are saved instead.
    const bool standsAlone = blobs.empty();
    if (standsAlone) init = made;

    const std::vector<double> peaks = peakBytes(made->shapes->program);
    for (const ValueId value : graph->outputs) {
        const auto [entry, isNew] = blobs.try_emplace(graph->values[value].source);
        if (!isNew) continue;
        GivenBlob& blob = entry->second;
        const NodeId producer = graph->values[value].producer;
        blob.weight = weightOf(made, value);
        if (!blob.weight) {
            const int problem = made->shapes->nodes[producer].problem;
            blob.problem = problem < 0 ? "its shape depends on data" : made->shapes->problems[problem].message;
        } else if (const double peak = peaks[made->shapes->slots[value]]; hidesHugeTensor(*blob.weight, peak)) {
            blob.weight = nullptr;
            blob.problem =
                fmt::format("it is made from a tensor of {}", std::isinf(peak) ? "any size" : formatBytes(peak));
        }
        blob.isZeroFill = blob.weight && isZeroFill(graph->nodes[producer], *blob.weight);
        if (!standsAlone) continue;
        const auto record = std::make_shared<InitBlob>();
        record->net = made;
        record->value = value;
        record->weight = blob.weight;
        blob.record = record;
    }
}

}  // namespace kerf::caffe2
