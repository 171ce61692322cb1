#include "engine/transform/passes/layout_chain.h"

#include "engine/ir/lowering/op_definition.h"

namespace kerf::passes {
namespace {

/// The one tensor that a node maps element by element, with nothing but single numbers besides. Else noValue.
ValueId pointwiseInput(const GraphAnalysis& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    const OpKind kind = node.row->kind;
    // Caffe2's PRelu wants channels even for a single slope.
    if ((kind != OpKind::Activation && kind != OpKind::Math) || node.type == "PRelu" || node.outputs.size() > 1)
        return noValue;
    const auto isNumber = [&](SlotId slot) {
        const Slot& known = net.program().slots[slot];
        return known.isSmallConstant && known.type.rank() <= 1 && known.type.elements() == 1;
    };
    ValueId data = noValue;
    for (const ValueId input : node.reads()) {
        if (isNumber(net.slot(input)) || input == data) continue;
        if (data != noValue) return noValue;
        data = input;
    }
    if (data == noValue || net.type(data)->shape != net.type(node.outputs[0])->shape) return noValue;
    const auto isPointwise = [&](const Instruction& step) {
        return isNumber(step.outputs[0]) ||
               ((step.op.is<Elementwise>() || step.op.is<Cast>()) && !net.program().slots[step.outputs[0]].constant);
    };
    return std::ranges::all_of(net.instructionsOf(id), isPointwise) ? data : noValue;
}

}  // namespace

LayoutChain::LayoutChain(const Rewriter& rewriter, NodeId last, const Link& link) : m_rewriter(rewriter) {
    const GraphAnalysis& net = rewriter.net();
    m_steps.push_back({last, link(last), true, true});
    bool crossesPointwise = false;
    while (m_steps.size() < maxChainLength) {
        const NodeId node = net.producer(input());
        if (!net.isRewritable(node)) break;
        const bool isPrivate = m_steps.back().isPrivate && net.soleReader(input()) != noNode && rewriter.isFree(node);
        const ValueId moved = link(node);
        // A pointwise op that others still need would run twice.
        const ValueId next = moved != noValue ? moved : isPrivate ? pointwiseInput(net, node) : noValue;
        if (next == noValue || (crossesPointwise && !isPrivate)) break;
        crossesPointwise = crossesPointwise || moved == noValue;
        m_steps.push_back({node, next, moved != noValue, isPrivate});
    }
    trim();
}

void LayoutChain::trim() {
    while (!m_steps.back().isLink) m_steps.pop_back();
}

std::vector<NodeId> LayoutChain::links() const {
    std::vector<NodeId> nodes;
    for (const Step& step : m_steps) {
        if (step.isLink) nodes.push_back(step.node);
    }
    return nodes;
}

bool LayoutChain::shorten() {
    if (m_steps.size() == 1) return false;
    m_steps.pop_back();
    trim();
    return true;
}

ValueId LayoutChain::repeatPointwise(PatchBuilder& builder) const {
    ValueId result = builder.use(input());
    for (const Step& step : std::views::reverse(m_steps)) {
        if (!step.isLink) result = builder.repeat(m_rewriter.net().graph().nodes[step.node], step.input, result);
    }
    return result;
}

bool LayoutChain::commit(PatchBuilder& builder, ValueId result) const {
    const GraphAnalysis& net = m_rewriter.net();
    const ValueId output = net.output(m_steps[0].node);
    const bool cancels = result != noValue && builder.patch().body.nodes.empty();
    if (cancels && m_steps.size() == 1) return false;
    std::vector<NodeId> matched;
    for (const Step& step : m_steps) {
        if (step.isPrivate) matched.push_back(step.node);
    }
    builder.replace(output,
                    cancels && !m_rewriter.canForward(output, input()) ? builder.emitter().copy(result) : result);
    const std::string ops = describeNodes(net.graph(), links());
    return builder.commit(matched, cancels ? "Removed " + ops + ", which cancel"
                                   : m_steps.size() == 1
                                       ? "Gave " + ops + " a constant shape that suits every input size"
                                       : "Merged " + ops);
}

}  // namespace kerf::passes
