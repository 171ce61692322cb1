#include "engine/dialects/onnx/runtime_profile/inlined_net.h"

#include "engine/ir/graph/nested.h"

namespace kerf::ort {
namespace {

void addName(std::unordered_map<std::string, OpId>& names, const std::string& name, OpId op) {
    if (name.empty() || op == noOp) return;
    if (OpId& known = names.try_emplace(name, op).first->second; known != op) known = noOp;
}

}  // namespace

InlinedNet::InlinedNet(const Graph& net) : graph(net) {
    std::vector<Source> sources;
    for (int value = 0; value < std::ssize(net.values); ++value) sources.push_back({noOp, ValueId(value)});
    addOps(net, std::move(sources), "", noNode);

    std::unordered_map<const Node*, OpId> opOf;
    for (OpId op = 0; op < std::ssize(ops); ++op) opOf[&ops[op].node()] = op;
    // The runtime makes initializers of Constant nodes, and numbers a function's nodes after all that it has so far.
    std::vector<const Graph*> bodies{&net};
    for (size_t next = 0; next < bodies.size(); ++next) {
        for (const Node& node : bodies[next]->nodes) {
            const GraphPtr body = functionBodyOf(node);
            if (body) bodies.push_back(body.get());
            if (node.type != "Constant") byIndex.push_back(body ? noOp : opOf.at(&node));
        }
    }
}

/// `sources` is by ValueId, and is given back with the values that the net's ops make.
std::vector<InlinedNet::Source> InlinedNet::addOps(const Graph& net, std::vector<Source> sources,
                                                   const std::string& prefix, NodeId top) {
    for (int position = 0; position < std::ssize(net.nodes); ++position) {
        const Node& node = net.nodes[position];
        const NodeId owner = top == noNode ? NodeId(position) : top;
        std::vector<Source> reads;
        for (const ValueId value : node.reads()) reads.push_back(sources[value]);
        std::vector<Source> results(node.outputs.size(), {OpId(ops.size())});
        if (const GraphPtr body = functionBodyOf(node)) {
            std::vector<Source> inner(body->values.size());
            for (size_t i = 0; i < std::min(reads.size(), body->inputs.size()); ++i) inner[body->inputs[i]] = reads[i];
            inner = addOps(*body, std::move(inner), fmt::format("_inlfunc_{}_", node.type), owner);
            for (size_t i = 0; i < results.size(); ++i)
                results[i] = i < body->outputs.size() ? inner[body->outputs[i]] : Source();
        } else {
            const auto op = OpId(ops.size());
            for (const Source& read : reads) {
                if (read.producer != noOp) ops[read.producer].readers.push_back(op);
            }
            ops.push_back(
                {&net, NodeId(position), owner, node.name.empty() ? "" : prefix + node.name, std::move(reads)});
            addName(byName, ops.back().name, op);
        }
        for (size_t i = 0; i < results.size(); ++i) {
            if (node.outputs[i] == noValue) continue;
            sources[node.outputs[i]] = results[i];
            addName(byOutputName, prefix + net.values[node.outputs[i]].source, results[i].producer);
        }
    }
    return sources;
}

}  // namespace kerf::ort
