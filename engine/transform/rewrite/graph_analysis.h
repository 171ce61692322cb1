#pragma once

#include <memory>
#include <optional>

#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/patterns/matching.h"
#include "engine/ir/patterns/step_reach.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/transform/rewrite/rewrite_rules.h"

namespace kerf {

/// The type that an input has in every run.
struct CertainInput {
    TensorType type;
    bool rankIsGuessed = false;
};
/// By their names in the file. Sizes that are only examples, or that follow from hints, become symbols.
using CertainInputs = std::unordered_map<std::string, CertainInput>;
CertainInputs certainInputsOf(const Model& model, const ShapeHints& hints);

/// A node that is one canonical op on one of its inputs.
template <class T>
struct Unary {
    const T* op = nullptr;
    ValueId input = noValue;

    explicit operator bool() const { return op != nullptr; }
};

/// What passes know of one net, top-level or nested. Unlike inferShapes(), it holds only what is true in every run: it
/// takes no bound and no stored shape on trust, and a weight that callers may replace is no constant.
class GraphAnalysis {
public:
    struct Nested {
        NodeId owner;
        int attribute;
        std::unique_ptr<GraphAnalysis> analysis;
    };

    GraphAnalysis(const GraphPtr& graph, const TargetOpset& targetOpset, const CertainInputs& inputs,
                  std::optional<int64_t> maxGrowth);
    ~GraphAnalysis();

    const Graph& graph() const { return *m_graph; }
    const TargetOpset& targetOpset() const;
    /// Holds the instructions of all nets of the model.
    const Program& program() const;
    const Readers& readers() const { return m_readers; }
    bool isNested() const { return m_isNested; }
    const std::vector<Nested>& nested() const { return m_nested; }
    int64_t maxGrowth() const;

    SlotId slot(ValueId value) const { return m_slots[value]; }
    /// Null where unknown.
    const TensorType* type(ValueId value) const {
        return m_slots[value] == noSlot ? nullptr : &program().type(m_slots[value]);
    }
    bool isUsed(ValueId value) const {
        return value != noValue && (m_readers.isOutput(value) || !m_readers.of(value).empty());
    }
    /// The one node that needs the value, or noNode.
    NodeId soleReader(ValueId value) const {
        return m_readers.of(value).size() == 1 && !m_readers.isOutput(value) ? m_readers.of(value)[0] : noNode;
    }
    /// The value must keep its name, and must be made by an op.
    bool isPinned(ValueId value) const { return m_isPinned[value]; }
    /// The value could take over the name of one of the net's outputs.
    bool isRenamable(ValueId value) const;

    /// A rewrite that rounds the value in another way must not be made where it reaches a step function.
    StepReach stepReach(ValueId value) const { return m_stepReach[value]; }

    /// It is a weight, or folding it does not bloat the file.
    bool isConstant(ValueId value) const { return value != noValue && m_isConstant[value]; }
    /// Null unless isConstant().
    WeightPtr constant(ValueId value) const;
    std::optional<Tensor> small(SlotId slot) const { return smallConstantIn(program(), slot); }
    std::optional<double> number(SlotId slot) const { return numberIn(program(), slot); }

    bool hasEffects(NodeId node) const { return m_nodes[node].hasEffects; }
    /// The same inputs give the same outputs.
    bool isRepeatable(NodeId node) const { return m_nodes[node].isRepeatable; }
    /// Its instructions say all that it does, and rewrites may take it apart.
    bool isUnderstood(NodeId node) const { return m_nodes[node].isUnderstood; }
    /// Understood, no constant, and only its first output is used.
    bool isRewritable(NodeId node) const { return node != noNode && m_nodes[node].isRewritable; }
    ValueId output(NodeId node) const { return m_graph->nodes[node].outputs[0]; }
    NodeId producer(ValueId value) const { return m_graph->values[value].producer; }
    std::span<const Instruction> instructionsOf(NodeId node) const;
    /// The node's own instruction that makes the slot, or null.
    const Instruction* instructionMaking(NodeId node, SlotId slot) const;
    /// The node's input that has the slot, or noValue.
    ValueId inputWith(NodeId node, SlotId slot) const;
    /// The one instruction of a rewritable node, if the node only hands it inputs and constants. Else null.
    const Instruction* soleInstruction(NodeId node) const {
        return isRewritable(node) ? m_nodes[node].soleInstruction : nullptr;
    }

    template <class T>
    Unary<T> unary(NodeId node) const {
        const Instruction* instruction = soleInstruction(node);
        const T* op = instruction ? instruction->op.as<T>() : nullptr;
        const ValueId input = op ? inputWith(node, instruction->inputs[0]) : noValue;
        return input == noValue ? Unary<T>() : Unary<T>{op, input};
    }

private:
    struct Shared;
    struct Facts {
        int first = 0;
        int end = 0;
        bool hasEffects = false;
        bool isRepeatable = false;
        bool isUnderstood = false;
        bool isRewritable = false;
        const Instruction* soleInstruction = nullptr;
    };

    GraphAnalysis(const GraphPtr& graph, std::shared_ptr<Shared> shared, bool isNested);
    void lowerNodes(GraphLowering& lowering);
    bool tryLowering(GraphLowering& lowering, NodeId id);
    bool isUnderstood(GraphLowering& lowering, NodeId id);
    bool loosenReshape(GraphLowering& lowering, const Node& node);
    bool lowerNestedNets(GraphLowering& lowering, NodeId id, bool isLowered);
    void hideOutputs(GraphLowering& lowering, const Node& node, bool typesHold);
    void findStepReach(StepFinder& finder, StepReach ofOutputs);
    bool dependsOnRuntime(NodeId id) const;
    void findConstants();
    int64_t bytesFreedBy(NodeId id, const std::vector<int64_t>& stored) const;
    void findRewritableNodes();

    GraphPtr m_graph;
    std::shared_ptr<Shared> m_shared;
    bool m_isNested;
    Readers m_readers;
    std::vector<SlotId> m_slots;
    std::vector<Facts> m_nodes;
    std::vector<bool> m_isConstant;
    std::vector<bool> m_isPinned;
    std::vector<bool> m_isGuessed;
    std::vector<StepReach> m_stepReach;
    /// By ValueId: a constant whose last bit runtimes disagree on has been through a step function on its way here, or
    /// is about to.
    std::vector<bool> m_dependsOnRuntime;
    std::vector<Nested> m_nested;
};

/// The elements of a constant slot. Large ones are worked out only when they are loaded. May throw an Error.
WeightPtr constantWeight(const Program& program, SlotId slot);

}  // namespace kerf
