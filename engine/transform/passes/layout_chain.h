#pragma once

#include <functional>

#include "engine/transform/passes/passes.h"

namespace kerf::passes {

/// Ops that each read the one before: links, which only rearrange elements, and between them pointwise ops, which give
/// the same under any arrangement.
class LayoutChain {
public:
    /// The input that a node rearranges, or noValue if it is no link.
    using Link = std::function<ValueId(NodeId)>;

    /// The longest chain that ends in the link `last`.
    LayoutChain(const Rewriter& rewriter, NodeId last, const Link& link);

    ValueId input() const { return m_steps.back().input; }
    /// The last comes first.
    std::vector<NodeId> links() const;
    /// Drops the first link. False if there is no other.
    bool shorten();

    /// Applies the pointwise ops to the chain's input.
    ValueId repeatPointwise(PatchBuilder& builder) const;
    /// Puts `result` in place of the chain's output. False if that has no gain, or the patch is dropped.
    bool commit(PatchBuilder& builder, ValueId result) const;

private:
    struct Step {
        NodeId node;
        ValueId input;
        bool isLink;
        bool isPrivate;  ///< Only the chain needs it.
    };

    void trim();

    const Rewriter& m_rewriter;
    std::vector<Step> m_steps;
};

}  // namespace kerf::passes
