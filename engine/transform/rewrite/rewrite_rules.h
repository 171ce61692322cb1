#pragma once

#include "engine/ir/dialect.h"
#include "engine/ir/graph/nested.h"
#include "engine/ir/node_emitter.h"

namespace kerf {

/// What an If does for one value of its condition.
struct Branch {
    struct Result {
        ValueId value;
        bool isInBranch;  ///< Else it is an input of the If, which the branch leaves as it is.
    };
    GraphPtr net;                 ///< Null if it does nothing.
    std::vector<Result> results;  ///< For each output of the If. The value is noValue if nothing gives it.
};

/// What rewrites must know of a format beyond the canonical meaning of its ops.
class RewriteRules : public DialectPart {
public:
    virtual std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph, int opset) const = 0;
    /// Why the model must be left as it is, if it must.
    virtual std::optional<std::string> reasonToLeaveAlone(const Model& /*model*/) const { return std::nullopt; }

    /// The op matters even if nothing reads its outputs, or for more than the numbers that it gives.
    virtual bool hasEffects(const Graph& /*graph*/, const Node& node) const { return node.outputs.empty(); }
    /// For a known op that could not be lowered: whether it may draw random numbers.
    virtual bool mayBeRandom(const Node& node) const = 0;
    /// For an elementwise op: whether each of its inputs broadcasts as in NumPy.
    virtual bool broadcastsInputs(const Node& node, int opset) const = 0;
    /// The optional inputs that are zero if they are left out, such as the initial states of a recurrent op.
    virtual std::vector<size_t> inputsZeroByDefault(const Node& /*node*/) const { return {}; }

    /// Whether passes may rewrite the node's nested nets.
    virtual bool opensNestedNets(const Node& node) const = 0;
    /// Whether the values that the node reads must keep their names, and must not turn into weights.
    virtual bool pinsReads(const Node& node) const = 0;
    virtual Branch branchOf(const Node& node, bool condition) const = 0;
};

/// The ops that a rewrite may add to a net, and the rules that it must follow.
struct TargetOpset {
    /// Throws an Error if the model's dialect has no RewriteRules.
    explicit TargetOpset(const Model& model)
        : dialect(model.dialect), rules(dialect->find<RewriteRules>()), version(dialect->opsetOf(model)) {
        require(rules != nullptr, "Kerf cannot rewrite a net in {} format", dialect->name());
    }

    std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph) const { return rules->makeEmitter(graph, version); }
    /// The op passes its input on, whatever the type.
    bool isCopy(const Node& node) const {
        return node.type == dialect->traits().copyOp && node.domain.empty() && node.inputs.size() == 1 &&
               node.inputs[0] != noValue && node.outputs.size() == 1;
    }

    const Dialect* dialect;
    const RewriteRules* rules;
    int version;
};

}  // namespace kerf
