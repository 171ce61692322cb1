#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "engine/backends/gpu/runtime.h"
#include "engine/ir/lowering/use_def.h"

namespace kerf::gpu {

/// A segment as steps over buffers that have no place in memory yet.
struct Plan {
    struct Buffer {
        int64_t bytes;
        InstructionId madeFor;
        std::shared_ptr<Memory> constant{};  ///< Already on the device. The others share arenas.
    };
    struct Work {
        Step step;
        std::vector<BufferId> buffers{};
        /// At most one of these. With neither, the step only changes how a buffer is read.
        std::optional<Kernel> kernel{};
        CommandPtr call{};
    };
    /// A test that kernels make of their data.
    struct Check {
        NodeId origin;
        std::string message;  ///< May hold {} for the value at fault.
    };

    std::vector<Buffer> buffers;
    std::vector<View> inputs, outputs;  ///< Dense, in the order of the Segment.
    std::vector<Work> work;
    std::vector<Check> checks;
    BufferId faults = noBuffer;  ///< A FaultRecord for each check.
};

/// The weights that are on a device, so that the plans for different input shapes share them.
class WeightCache {
public:
    std::shared_ptr<Memory> find(const WeightPtr& weight, const View& layout) const;
    void add(const WeightPtr& weight, const View& layout, const std::shared_ptr<Memory>& memory);

private:
    struct Entry {
        std::weak_ptr<const Weight> weight;
        std::weak_ptr<Memory> memory;
    };
    std::map<std::tuple<const Weight*, DType, Ints>, Entry> m_entries;
};

/// Builds a Plan one instruction at a time. It holds each tensor as an Expression, and writes the kernel for one only
/// when something needs it in memory.
class PlanBuilder {
public:
    PlanBuilder(const Program& program, const Segment& segment, Precision precision, Runtime& runtime,
                WeightCache& weights);

    const Program& program() const { return m_program; }
    Runtime& runtime() const { return m_runtime; }
    Precision precision() const { return m_precision; }
    const UseDef& useDef() const { return m_useDef; }

    /// Makes it the instruction that buffers and steps are made for. False if a library call has taken it in.
    bool begin(InstructionId id);
    InstructionId currentId() const { return m_current; }
    const Instruction& current() const { return m_program.instructions[m_current]; }
    SlotId input(int index) const { return current().inputs[index]; }
    SlotId output() const { return current().outputs[0]; }
    Ints resultDims() const { return m_program.dims(output()); }
    DType resultType() const { return m_program.type(output()).dtype; }
    void absorb(InstructionId id) { m_absorbed.insert(id); }

    /// The storage in which the libraries multiply tensors of `type`; Unknown if they do not.
    DType productStorage(DType type) const;
    Expression value(SlotId slot);
    /// Where it lies, if it has been computed and stored.
    std::optional<View> stored(SlotId slot) const;
    View inMemory(SlotId slot);
    View inMemory(SlotId slot, DType storage, const AxisOrder& order);
    void define(SlotId slot, Expression expression);
    /// Defines the current instruction's output, and counts the instruction among those that `expression` carries out.
    void finishWith(Expression expression);

    View allocate(DType storage, const Ints& dims, const AxisOrder& order);
    /// Uploads a tensor that the planner has made.
    View constant(const Tensor& tensor);
    /// The storage that suits `expression` as the value of `slot`.
    DType storageFor(SlotId slot, const Expression& expression) const;
    /// A step that carries out no instruction is a change of layout, unless it has a label.
    void store(const Expression& expression, const View& target, const std::string& label = {});
    View materialize(const Expression& expression, DType storage, const AxisOrder& order,
                     const std::string& label = {});
    void call(CommandPtr command, const std::vector<View>& views, const std::vector<InstructionId>& instructions);
    FaultRecord check(std::string message);

    Plan finish();

private:
    std::shared_ptr<Memory> copyToDevice(const Tensor& tensor) const;
    View upload(SlotId slot, DType storage, const AxisOrder& order);
    Step stepFor(std::vector<InstructionId> instructions) const;

    const Program& m_program;
    const Segment& m_segment;
    Precision m_precision;
    Runtime& m_runtime;
    WeightCache& m_weights;
    UseDef m_useDef;
    std::unordered_set<SlotId> m_fusable;
    Plan m_plan;
    InstructionId m_current;
    std::unordered_set<InstructionId> m_absorbed;
    std::unordered_map<SlotId, Expression> m_values;
    std::map<std::tuple<SlotId, DType, AxisOrder>, View> m_copies;
};

/// Throws the Error for a device that cannot give `bytes` more.
[[noreturn]] void failOutOfMemory(const Runtime& runtime, const Instruction& instruction, int64_t bytes);

}  // namespace kerf::gpu
