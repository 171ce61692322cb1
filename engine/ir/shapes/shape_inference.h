#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/base/progress.h"
#include "engine/ir/lowering/cost_meter.h"
#include "engine/ir/lowering/program.h"

namespace kerf {

/// Upper bounds on the batch, and on a sequence or the ids of one example. 0 means none.
struct BoundShapeSpec {
    int64_t maxBatchSize = 0;
    int64_t maxSeqSize = 0;
    bool operator==(const BoundShapeSpec&) const = default;
};

/// Types that the user gives for inputs, by their names in the file. DType::Unknown leaves the element type to the net.
using ShapeHints = std::map<std::string, TensorType>;

/// Reads "data,1,3,224,224#ids,64,int64". A dim may also be a name: "ids,batch,seq,int64".
ShapeHints parseShapeHints(std::string_view text);
std::string toString(const ShapeHints& hints);

/// Caffe2's TensorBoundShape::DimType, with its numbers.
enum class DimType {
    Unknown = 0,
    Constant = 1,
    Batch = 2,
    BatchOfFeatureMax = 3,
    BatchOfFeatureMaxDefault = 4,
    FeatureMax = 5,
    FeatureMaxDefault = 6,
};

struct Problem {
    enum class Kind {
        UnknownInput,   ///< Nothing gives an input's shape.
        UnknownOp,      ///< Kerf has no row for the op.
        Stopped,        ///< The op's inputs do not fit, or it uses something that Kerf lacks.
        Contradiction,  ///< The file stores another shape than the one inferred.
    };
    Kind kind;
    NodeId node = noNode;
    ValueId value = noValue;
    std::string message;   ///< Names the op or tensor, and the reason.
    std::string advice{};  ///< What the user could supply, if anything.
};

struct NodeFacts {
    /// Its meaning is Shapes::program.instructions[first, end). That is empty for an op that only passes a value on.
    InstructionId first = noInstruction;
    InstructionId end = noInstruction;
    /// Where it has no meaning: the index in Shapes::problems of the cause, which may lie at an earlier op. Else -1.
    int problem = -1;
    /// All its outputs follow from weights and fixed shapes, so it costs nothing in a run.
    bool constant = false;
    /// It needs the values of an input to know its shapes or its branch.
    bool dependsOnData = false;
    Cost cost = Cost::unknown();

    bool isLowered() const { return problem < 0; }
};

/// All that shape inference learns of a net. It is not changed afterwards.
struct Shapes {
    GraphPtr graph;
    BoundShapeSpec spec;
    Program program;
    std::vector<SlotId> slots;  ///< By ValueId; noSlot where the type is unknown.
    std::vector<NodeFacts> nodes;
    std::vector<Problem> problems;  ///< Root causes only, in node order.
    /// The types of the values in each nested net that was reached, by ValueId.
    std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>> nested;
    /// Which symbols the spec bounds as a batch, and which as a sequence.
    std::map<std::string, DimType> symbolTypes;
    NestedCosts nestedCosts;
    /// The sizes at which costs are given, for the dims of inputs that have no bound.
    AssumedSizes assumedSizes;

    /// Null where unknown.
    const TensorType* type(ValueId value) const {
        return slots[value] == noSlot ? nullptr : &program.type(slots[value]);
    }
    /// The same for a value of the net or of any net nested in it.
    const TensorType* type(const Graph& owner, ValueId value) const;
    bool isConstant(ValueId value) const { return slots[value] != noSlot && program.slots[slots[value]].constant; }
    /// Of a node of the net or of any net nested in it.
    Cost cost(const Graph& owner, NodeId node) const;
    std::span<const Instruction> instructionsOf(NodeId node) const;
    DimType dimType(const Dim& dim) const;
};

using ShapesPtr = std::shared_ptr<const Shapes>;

/// Infers forwards from the hints, the weights and what the file declares, and backwards to inputs that those leave
/// open. What it cannot work out goes into Shapes::problems. It throws an Error only for a hint that names no input.
ShapesPtr inferShapes(const GraphPtr& graph, const ShapeHints& hints = {}, const BoundShapeSpec& spec = {},
                      const Progress& progress = {});

}  // namespace kerf
