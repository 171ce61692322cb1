#include "engine/dialects/onnx/functions.h"

#include "engine/base/limits.h"
#include "engine/base/text.h"

namespace kerf::onnx {

Functions::Functions(const ModelProto& model) {
    for (const FunctionProto& function : model.functions()) {
        m_functions[{canonicalDomain(function.domain()), function.name(), function.overload()}] = &function;
    }
}

const FunctionProto* Functions::calledBy(const NodeProto& node) const {
    const auto found = m_functions.find({canonicalDomain(node.domain()), node.op_type(), node.overload()});
    return found == m_functions.end() ? nullptr : found->second;
}

int64_t Functions::expandedOps(const FunctionProto& function, int depth) {
    const auto [known, isNew] = m_ops.try_emplace(&function, -1);
    int64_t& ops = known->second;
    if (isNew) ops = expandedOps(function.node(), depth + 1);
    if (ops < 0) fail("the function \"{}\" calls itself", printable(function.name()));
    return ops;
}

int64_t Functions::expandedOps(const Repeated<NodeProto>& nodes, int depth) {
    require(depth <= limits::nesting, "nets and functions are nested more than {} deep", limits::nesting);
    int64_t ops = nodes.size();
    for (const NodeProto& node : nodes) {
        if (const FunctionProto* function = calledBy(node)) ops += expandedOps(*function, depth);
        for (const AttributeProto& attribute : node.attribute()) {
            if (attribute.has_g()) ops += expandedOps(attribute.g().node(), depth + 1);
            for (const GraphProto& graph : attribute.graphs()) ops += expandedOps(graph.node(), depth + 1);
        }
    }
    require(ops <= limits::ops, "its functions expand to more than {} ops", limits::ops);
    return ops;
}

}  // namespace kerf::onnx
