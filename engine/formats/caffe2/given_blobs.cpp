#include "engine/formats/caffe2/given_blobs.h"

#include "engine/formats/caffe2/ssa.h"
#include "engine/lowering/node_reader.h"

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

    for (const ValueId value : graph->outputs) {
        const auto [entry, isNew] = blobs.try_emplace(graph->values[value].source);
        if (!isNew) continue;
        GivenBlob& blob = entry->second;
        const NodeId producer = graph->values[value].producer;
        blob.weight = weightOf(made, value);
        blob.isZeroFill = blob.weight && isZeroFill(graph->nodes[producer], *blob.weight);
        if (!blob.weight) {
            const int problem = made->shapes->nodes[producer].problem;
            blob.problem = problem < 0 ? "its shape depends on data" : made->shapes->problems[problem].message;
        }
        if (!standsAlone) continue;
        const auto record = std::make_shared<InitBlob>();
        record->net = made;
        record->value = value;
        record->weight = blob.weight;
        blob.record = record;
    }
}

}  // namespace kerf::caffe2
