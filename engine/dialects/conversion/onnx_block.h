#pragma once

#include <unordered_map>

#include "engine/dialects/onnx/node_emitter.h"
#include "engine/ir/graph/names.h"
#include "engine/ir/lowering/builder.h"

namespace kerf {

/// An ONNX graph, top-level or nested, that is being written from the slots of a program.
class OnnxBlock {
public:
    static constexpr int opset = 17;

    /// What the blocks of one model share.
    struct Context {
        Builder& builder;
        Names names;
        /// What the source net calls each slot.
        std::unordered_map<SlotId, std::string> slotNames{};
    };

    OnnxBlock(Context& context, OnnxBlock* outer, const std::string& name);

    Context& context() const { return m_context; }
    NodeEmitter& emitter() const { return *m_emitter; }
    Graph& graph() { return m_graph; }

    Wire addInput(const TensorType& type, const std::string& name);
    void addOutput(ValueId value, const TensorType& type);
    void bind(SlotId slot, ValueId value);
    /// A constant becomes a weight of the top-level net, and a value of an outer block is captured.
    ValueId valueOf(SlotId slot);
    /// An int64 vector of the sizes, which a run takes from the shapes of tensors where they are dynamic.
    ValueId sizes(const Shape& dims);

    /// Adds an If or Loop, which captures what its finished nested nets do.
    std::vector<ValueId> addOwner(Node node, int outputCount);
    GraphPtr finish();

private:
    struct Axis {
        SlotId slot;
        int64_t index;
    };

    const std::string& nameOf(ValueId value, const std::string& wanted = "t");
    ValueId size(const Dim& dim);
    std::optional<Axis> findAxis(const Dim& dim) const;

    Context& m_context;
    OnnxBlock* m_outer;
    Graph m_graph;
    std::unique_ptr<NodeEmitter> m_emitter;
    std::unordered_map<SlotId, ValueId> m_values;
    std::unordered_map<ValueId, ValueId> m_captureOf;     ///< By the value of the outer block.
    std::unordered_map<std::string, ValueId> m_captured;  ///< By nested nets, by name.
    std::unordered_map<std::string, Axis> m_axes;         ///< For the text of each dynamic dim, a tensor that has it.
};

/// Writes those of the instructions from `first` on that `results` need. An Error if ONNX cannot.
void writeInstructions(OnnxBlock& block, size_t first, const std::vector<SlotId>& results);

}  // namespace kerf
