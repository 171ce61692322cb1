#pragma once

#include "engine/ir/graph/names.h"
#include "engine/transform/rewrite/graph_analysis.h"
#include "engine/transform/rewrite/patch.h"

namespace kerf {

/// What all the rounds of an optimization share.
struct RewriteSession {
    const OptimizeOptions& options;
    Names names;
    std::vector<Rewrite> rewrites{};
    /// Each weight is read at most once to find its equals.
    std::unordered_map<WeightPtr, size_t> weightHashes{};
    /// The main passes have found nothing more.
    bool isSettled = false;
    /// Rewrites of this round that cannot have made way for others.
    size_t finalRewrites = 0;
};

/// Collects the patches that passes propose for one net in one round. An op belongs to the first patch that matches it.
class Rewriter {
public:
    /// `ownerSources` is null for the top-level net.
    Rewriter(const GraphAnalysis& net, RewriteSession& session, const Origins& origins,
             const std::vector<NodeId>* ownerSources);

    const GraphAnalysis& net() const { return m_net; }
    RewriteSession& session() const { return m_session; }

    /// No patch has taken the op, or left it unread.
    bool isFree(NodeId node) const { return node != noNode && !m_isTaken[node]; }
    /// The free nodes for which GraphAnalysis::isRewritable() holds, as of now.
    std::vector<NodeId> rewritableNodes() const;
    /// Whether making an op's result the same as `target` gets rid of the op. An output may need a copy in its place.
    bool canForward(ValueId result, ValueId target) const;
    /// Removes the op, so that its readers read `target`.
    bool forward(NodeId node, ValueId target, std::string summary);

    /// Runs the passes on this net and then on those nested in it.
    PatchTree collect(std::span<const Pass> passes);

private:
    friend class PatchBuilder;
    bool accept(Patch patch, std::string summary);
    bool typesAgree(const Patch& patch) const;
    void settleValues(Patch& patch, const std::string& stem);
    void release(NodeId node);

    const GraphAnalysis& m_net;
    RewriteSession& m_session;
    const Origins& m_origins;
    const std::vector<NodeId>* m_ownerSources;
    const Pass* m_pass = nullptr;
    PatchTree m_tree;
    std::vector<bool> m_isTaken;
    std::vector<bool> m_isReleased;
    std::vector<bool> m_isReplaced;
    std::vector<int> m_uses;  ///< By ValueId: the readers that are left, given the patches so far.
};

/// A patch being written. Its values are its own: use() brings in one of the net.
class PatchBuilder {
public:
    explicit PatchBuilder(Rewriter& rewriter) : m_rewriter(rewriter) {}
    PatchBuilder(const PatchBuilder&) = delete;
    PatchBuilder& operator=(const PatchBuilder&) = delete;

    Patch& patch() { return m_patch; }
    NodeEmitter& emitter();
    /// noValue gives noValue.
    ValueId use(ValueId value);
    /// The node's op on the same inputs, but with `fresh` in place of `old`.
    ValueId repeat(const Node& node, ValueId old, ValueId fresh);
    /// If `fresh` is noValue, as from an emitter that has no such op, the patch will be dropped.
    void replace(ValueId old, ValueId fresh) { m_patch.replacements.push_back({old, fresh}); }

    /// The patch computes the same numbers but rounds them in another way. It is dropped if they reach a step function
    /// by `limit` or more closely.
    void changesRounding(StepReach limit = StepReach::Direct) { m_roundingLimit = limit; }

    /// False if the patch was dropped: another has one of its ops, it is to be left out, or its types do not fit.
    bool commit(std::vector<NodeId> matched, std::string summary);

private:
    Rewriter& m_rewriter;
    Patch m_patch;
    std::optional<StepReach> m_roundingLimit;
    std::unique_ptr<NodeEmitter> m_emitter;
};

/// `Conv "a", Mul "b" and Add "c"`, cut short if there are many.
std::string describeNodes(const Graph& graph, std::vector<NodeId> nodes);

}  // namespace kerf
