#include "engine/transform/rewrite/rewriter.h"

#include <set>

#include "engine/base/running_job.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

bool isMadeIn(const Graph& body, ValueId value) {
    return body.values[value].producer != noNode || body.values[value].weight;
}

}  // namespace

Rewriter::Rewriter(const GraphAnalysis& net, RewriteSession& session, const Origins& origins,
                   const std::vector<NodeId>* ownerSources)
    : m_net(net),
      m_session(session),
      m_origins(origins),
      m_ownerSources(ownerSources),
      m_isTaken(net.graph().nodes.size()),
      m_isReleased(net.graph().nodes.size()),
      m_isReplaced(net.graph().values.size()),
      m_uses(net.graph().values.size()) {
    const Graph& graph = net.graph();
    for (const Node& node : graph.nodes) {
        const bool isRead = std::ranges::any_of(node.outputs, [&](ValueId value) { return net.isUsed(value); });
        m_tree.stays.push_back(!isRead || net.hasEffects(NodeId(m_tree.stays.size())));
    }
    for (size_t value = 0; value < m_uses.size(); ++value)
        m_uses[value] = int(net.readers().of(ValueId(value)).size()) + net.readers().isOutput(ValueId(value));
}

std::vector<NodeId> Rewriter::rewritableNodes() const {
    std::vector<NodeId> nodes;
    nodes.reserve(m_isTaken.size());
    for (size_t id = 0; id < m_isTaken.size(); ++id) {
        if (!m_isTaken[id] && m_net.isRewritable(NodeId(id))) nodes.push_back(NodeId(id));
    }
    return nodes;
}

bool Rewriter::canForward(ValueId result, ValueId target) const {
    return !m_net.readers().isOutput(result) || m_net.isRenamable(target);
}

bool Rewriter::forward(NodeId node, ValueId target, std::string summary) {
    PatchBuilder builder(*this);
    builder.replace(m_net.output(node), builder.use(target));
    return builder.commit({node}, std::move(summary));
}

PatchTree Rewriter::collect(std::span<const Pass> passes) {
    for (const Pass& pass : passes) {
        RunningJob::checkCancelled();
        m_pass = &pass;
        pass.propose(*this);
    }
    for (const auto& [owner, attribute, analysis] : m_net.nested()) {
        if (!isFree(owner)) continue;
        Rewriter inner(*analysis, m_session, m_origins, m_ownerSources ? m_ownerSources : &m_origins[owner]);
        m_tree.nested.push_back({owner, attribute, inner.collect(passes)});
    }
    for (size_t value = 0; value < m_uses.size(); ++value)
        m_tree.isRenamable.push_back(m_net.isRenamable(ValueId(value)));
    return std::move(m_tree);
}

bool Rewriter::accept(Patch patch, std::string summary) {
    RunningJob::checkCancelled();
    const Graph& graph = m_net.graph();
    if (!std::ranges::all_of(patch.matched, [&](NodeId node) { return isFree(node); })) return false;
    for (const auto& [old, fresh] : patch.replacements) {
        if (fresh == noValue || m_isReplaced[old]) return false;
        if (m_net.isPinned(old) && patch.body.values[fresh].producer == noNode) return false;
    }
    const std::string& subject = !patch.replacements.empty() ? graph.values[patch.replacements[0].old].name
                                 : !patch.matched.empty()    ? graph.label(patch.matched[0])
                                                             : graph.name;
    std::string key = fmt::format("{} at {}", m_pass->name, subject);
    if (m_session.options.leftOut.contains(key) || !typesAgree(patch)) return false;

    settleValues(patch, subject);
    for (size_t local = 0; local < patch.homes.size(); ++local) {
        if (patch.homes[local] != noValue && !isMadeIn(patch.body, ValueId(local))) ++m_uses[patch.homes[local]];
    }
    for (const NodeId node : patch.matched) m_isTaken[node] = true;
    for (const NodeId node : patch.removed) release(node);
    for (const auto& [old, fresh] : patch.replacements) {
        m_isReplaced[old] = true;
        if (m_net.producer(old) != noNode) release(m_net.producer(old));
    }
    patch.sequence = m_session.rewrites.size();
    m_session.rewrites.push_back({std::string(m_pass->name), std::move(summary), std::move(key),
                                  m_ownerSources ? *m_ownerSources : joinedOrigins(m_origins, patch.matched),
                                  m_ownerSources ? graph.record : nullptr});
    m_tree.patches.push_back(std::move(patch));
    return true;
}

/// Lowers the patch's own ops, which catches any that were emitted wrongly.
bool Rewriter::typesAgree(const Patch& patch) const {
    if (patch.body.nodes.empty() || patch.keepsBody) return true;
    Program program;
    Builder builder(program, Builder::Mode::Inferring);
    LoweringContext context{builder};
    GraphLowering lowering(context, patch.body);
    for (size_t local = 0; local < patch.homes.size(); ++local) {
        const ValueId home = patch.homes[local];
        if (home == noValue) continue;
        if (!m_net.type(home)) return false;
        const std::optional<Tensor> value =
            isFloat(m_net.type(home)->dtype) ? std::nullopt : m_net.small(m_net.slot(home));
        lowering.bind(ValueId(local), value ? builder.constant(*value) : builder.input(*m_net.type(home)));
    }
    try {
        for (size_t node = 0; node < patch.body.nodes.size(); ++node) lowering.lower(NodeId(node));
        return std::ranges::all_of(patch.replacements, [&](const Patch::Replacement& replacement) {
            const TensorType& before = *m_net.type(replacement.old);
            const TensorType& after = lowering.wire(replacement.fresh).type();
            return before.dtype == after.dtype && std::ranges::equal(before.shape, after.shape, mayEqual);
        });
    } catch (const Error&) {
        return false;
    }
}

/// What replaces a value takes over its name where it can. Whatever else the patch makes gets a fresh one.
void Rewriter::settleValues(Patch& patch, const std::string& stem) {
    const bool hasFixedNames = !m_net.targetOpset().dialect->traits().overwritesNames;
    for (const auto& [old, fresh] : patch.replacements) {
        // A blob may be written again, and a nested net must make its outputs by an op.
        const bool mayBeWeight = hasFixedNames && !(m_net.isNested() && m_net.readers().isOutput(old));
        if (patch.homes[fresh] == noValue && (mayBeWeight || !patch.body.values[fresh].weight))
            patch.homes[fresh] = old;
    }
    CaptureNames renamed;
    for (size_t local = 0; local < patch.homes.size(); ++local) {
        Value& value = patch.body.values[local];
        // A value that moves here from a nested net has a source already.
        const bool isMoved = !value.source.empty();
        if (patch.homes[local] != noValue || (isMoved && !m_session.names.isShared(value.name))) continue;
        value.name = m_session.names.fresh(value.name.empty() ? stem : value.name);
        if (isMoved && hasFixedNames) renamed[value.source] = value.name;
        if (!isMoved || hasFixedNames) value.source = value.name;
    }
    for (Node& node : patch.body.nodes) renameCaptures(node, renamed);
}

/// Notes that the node goes, and with it whatever only it read.
void Rewriter::release(NodeId node) {
    for (std::vector<NodeId> pending{node}; !pending.empty();) {
        const NodeId id = pending.back();
        pending.pop_back();
        if (m_isReleased[id]) continue;
        m_isReleased[id] = m_isTaken[id] = true;
        const std::vector<ValueId> reads = m_net.graph().nodes[id].reads();
        for (const ValueId value : std::set(reads.begin(), reads.end())) {
            const NodeId producer = m_net.producer(value);
            if (--m_uses[value] > 0 || producer == noNode || m_tree.stays[producer]) continue;
            const auto isUnread = [&](ValueId output) { return output == noValue || m_uses[output] == 0; };
            if (std::ranges::all_of(m_net.graph().nodes[producer].outputs, isUnread)) pending.push_back(producer);
        }
    }
}

NodeEmitter& PatchBuilder::emitter() {
    if (!m_emitter) m_emitter = m_rewriter.net().targetOpset().makeEmitter(m_patch.body);
    return *m_emitter;
}

ValueId PatchBuilder::use(ValueId value) {
    if (value == noValue) return noValue;
    const ValueId local = m_patch.body.addValue({});
    m_patch.homes.resize(local, noValue);
    m_patch.homes.push_back(value);
    return local;
}

ValueId PatchBuilder::repeat(const Node& node, ValueId old, ValueId fresh) {
    if (fresh == noValue) return noValue;
    std::vector<ValueId> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(input == old ? fresh : use(input));
    return emitter().repeat(node, std::move(inputs));
}

bool PatchBuilder::commit(std::vector<NodeId> matched, std::string summary) {
    for (const auto& [old, fresh] : m_patch.replacements) {
        if (m_roundingLimit && m_rewriter.net().stepReach(old) >= *m_roundingLimit) return false;
    }
    m_patch.homes.resize(m_patch.body.values.size(), noValue);
    m_patch.matched = std::move(matched);
    if (!m_patch.body.nodes.empty() && !m_patch.matched.empty() && m_patch.body.nodes.back().name.empty())
        m_patch.body.nodes.back().name = m_rewriter.net().graph().nodes[std::ranges::max(m_patch.matched)].name;
    return m_rewriter.accept(std::move(m_patch), std::move(summary));
}

std::string describeNodes(const Graph& graph, std::vector<NodeId> nodes) {
    constexpr size_t maxListed = 3;
    std::ranges::sort(nodes);
    const size_t listed = nodes.size() > maxListed ? maxListed - 1 : nodes.size();
    std::string text;
    for (size_t i = 0; i < listed; ++i)
        text += (i == 0 ? "" : i + 1 == nodes.size() ? " and " : ", ") + graph.describe(nodes[i]);
    return listed == nodes.size() ? text : text + " and " + counted(int64_t(nodes.size() - listed), "other op");
}

}  // namespace kerf
