#include "engine/runtime/run_plan.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "engine/ir/graph/tensor_limit.h"
#include "engine/ir/lowering/builder.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/sources.h"
#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/host/host_plan.h"
#include "engine/runtime/memory_plan.h"
#include "engine/runtime/scratch_pool.h"
#include "engine/runtime/simplify.h"

namespace kerf {
namespace {

/// A guard or a dynamic op: the places where a run can leave its trace.
class CheckedOp final : public CompiledSegment {
public:
    CheckedOp(const Program& program, const Segment& segment)
        : m_instruction(program.instructions[segment.instructions[0]]) {
        m_steps.push_back({.label = std::string(m_instruction.op.name()), .instructions = segment.instructions});
        for (const SlotId slot : m_instruction.inputs) {
            m_constants.push_back(program.slots[slot].constant ? program.evaluate(slot) : Tensor());
            m_inputPositions.push_back(std::ranges::find(segment.inputs, slot) - segment.inputs.begin());
        }
        for (const SlotId slot : m_instruction.outputs) {
            m_expected.push_back(program.dims(slot));
            m_outputPositions.push_back(std::ranges::find(segment.outputs, slot) - segment.outputs.begin());
        }
    }

    const std::vector<Step>& steps() const override { return m_steps; }

    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override {
        const Stopwatch watch;
        Tensors arguments = m_constants;
        for (size_t i = 0; i < arguments.size(); ++i) {
            if (!arguments[i]) arguments[i] = inputs[m_inputPositions[i]];
        }
        const Tensors results = blaming(m_instruction.origin, [&] { return m_instruction.op.evaluate(arguments); });
        for (size_t i = 0; i < m_expected.size(); ++i) {
            if (results[i].dims() != m_expected[i]) throw GuardFailed();
            if (m_outputPositions[i] < outputs.size()) outputs[m_outputPositions[i]].assign(results[i]);
        }
        if (!times.empty()) times[0] = watch.elapsed();
    }

private:
    Instruction m_instruction;
    std::vector<Step> m_steps;
    Tensors m_constants;
    std::vector<Ints> m_expected;
    std::vector<size_t> m_inputPositions, m_outputPositions;
};

bool isChecked(const Op& op) { return op.is<Guard>() || op.isDynamic(); }

/// Here the op can be named, which it cannot when all the tensors are allocated as one block.
void checkOutputSizes(const Program& program, const Instruction& instruction) {
    for (const SlotId slot : instruction.outputs) checkTensorSize(program.type(slot).dtype, program.dims(slot));
}

/// Fills in what crosses between the segments.
void connect(std::vector<Segment>& segments, const Program& program, std::span<const SlotId> results) {
    std::vector<int> madeIn(program.slots.size(), -1);
    std::vector<int> lastReadIn(program.slots.size(), -1);
    std::vector<bool> exported(program.slots.size());
    const auto exportSlot = [&](SlotId slot) {
        if (madeIn[slot] >= 0 && !exported[slot]) segments[madeIn[slot]].outputs.push_back(slot);
        exported[slot] = true;
    };
    for (int index = 0; index < segments.size(); ++index) {
        for (const InstructionId id : segments[index].instructions) {
            for (const SlotId slot : program.instructions[id].inputs) {
                if (program.slots[slot].constant || madeIn[slot] == index ||
                    std::exchange(lastReadIn[slot], index) == index)
                    continue;
                segments[index].inputs.push_back(slot);
                exportSlot(slot);
            }
            for (const SlotId slot : program.instructions[id].outputs) madeIn[slot] = index;
        }
    }
    for (const SlotId slot : results) exportSlot(slot);
}

/// Shares a step's time among its source ops by their operations.
TimedStep inUserTerms(const Step& step, const Program& program, const std::string& device) {
    std::map<NodeId, double> costs;
    double total = 0;
    for (const InstructionId id : step.instructions) {
        const double cost =
            step.instructions.size() == 1 ? 1 : double(program.flops(program.instructions[id]).value()) + 1;
        costs[program.instructions[id].origin] += cost;
        total += cost;
    }
    TimedStep timed{.kind = step.kind, .label = step.label, .device = device, .bytes = step.bytes};
    for (const auto& [node, cost] : costs) timed.nodes.emplace_back(node, cost / total);
    return timed;
}

}  // namespace

RunPlan::RunPlan(Trace& trace, const Executor::Setup& setup, ScratchPool* scratch) : m_scratch(scratch) {
    Program& program = trace.program;
    const auto cpu = makeCpuDevice();
    std::vector<const InstructionDevice*> deviceOfStage;
    std::vector<bool> fuses;
    for (const Stage& stage : setup.schedule) {
        deviceOfStage.push_back(asInstructionDevice(*stage.device));
        fuses.push_back(!stage.device->traits().isReference);
    }
    const auto stageOf = [&](const Instruction& instruction) { return trace.stageOf[instruction.origin]; };
    const MayFuse mayFuse = [&](const Instruction& earlier, const Instruction& later) {
        return stageOf(earlier) == stageOf(later) && fuses[stageOf(later)];
    };
    simplify(program, trace.results, mayFuse, [&] { setup.progress.checkCancelled(); }, scratch != nullptr);

    std::vector<Segment> segments;
    std::vector<const InstructionDevice*> devices;  // Null for a checked op.
    int lastStage = -1;
    for (const InstructionId id : liveInstructions(program, trace.results)) {
        const Instruction& instruction = program.instructions[id];
        if (const auto* opaque = instruction.op.as<Opaque>()) throw OpError(opaque->reason.c_str(), instruction.origin);
        blaming(instruction.origin, [&] { checkOutputSizes(program, instruction); });
        const InstructionDevice* device = isChecked(instruction.op) ? nullptr : deviceOfStage[stageOf(instruction)];
        if (device && device->refusal(program, instruction)) device = cpu.get();
        if (!device || std::exchange(lastStage, stageOf(instruction)) != stageOf(instruction) ||
            device != devices.back()) {
            segments.push_back({.scratch = scratch});
            devices.push_back(device);
        }
        segments.back().instructions.push_back(id);
    }
    connect(segments, program, trace.results);

    for (size_t i = 0; i < segments.size(); ++i) {
        setup.progress.report("Compiling", double(i) / double(segments.size()));
        if (devices[i]) devices[i]->requirePrecision(setup.options.precision);
        Part& part = m_parts.emplace_back();
        part.compiled = devices[i] ? devices[i]->compile(program, segments[i], setup.options, setup.progress)
                                   : std::make_unique<CheckedOp>(program, segments[i]);
        const std::string name = (devices[i] ? *devices[i] : *cpu).name();
        for (const Step& step : part.compiled->steps()) part.steps.push_back(inUserTerms(step, program, name));
    }
    placeTensors(trace, segments);
}

void RunPlan::placeTensors(const Trace& trace, const std::vector<Segment>& segments) {
    const Program& program = trace.program;
    std::unordered_map<SlotId, int> positions;
    std::vector<Lifetime> lives;
    const auto positionOf = [&](SlotId slot) {
        const auto [entry, isNew] = positions.emplace(slot, int(m_tensors.size()));
        if (isNew) {
            m_tensors.push_back(program.slots[slot].constant
                                    ? program.evaluate(slot)
                                    : Tensor(program.type(slot).dtype, program.dims(slot), nullptr));
            lives.push_back({});
        }
        return entry->second;
    };
    for (const SlotId slot : trace.inputs) m_arguments.push_back(slot == noSlot ? -1 : positionOf(slot));
    for (const SlotId slot : trace.results) {
        m_isFresh.push_back(!positions.contains(slot) && !program.slots[slot].constant);
        m_results.push_back(positionOf(slot));
    }
    const int firstInArena = int(m_tensors.size());
    for (int index = 0; index < segments.size(); ++index) {
        for (const SlotId slot : segments[index].inputs) {
            m_parts[index].inputs.positions.push_back(positionOf(slot));
            lives[positionOf(slot)].last = index;
        }
        for (const SlotId slot : segments[index].outputs) {
            const int position = m_parts[index].outputs.positions.emplace_back(positionOf(slot));
            if (position >= firstInArena) lives[position] = {bytesOf(program, slot), index, index};
        }
    }
    const MemoryPlan plan = planMemory(lives);
    // It is in use together with the arenas of the segments, so it has another owner than they.
    const Tensor arena = hostArena(m_scratch, m_scratch, plan.bytes);
    for (size_t i = firstInArena; i < m_tensors.size(); ++i) {
        m_tensors[i] = {m_tensors[i].dtype(), m_tensors[i].dims(),
                        std::shared_ptr<void>(arena.storage(), arena.raw() + plan.offsets[i])};
    }
}

void RunPlan::Operands::refresh(const Tensors& all) {
    tensors.resize(positions.size());
    for (size_t i = 0; i < positions.size(); ++i) tensors[i] = all[positions[i]];
}

bool RunPlan::accepts(Inputs inputs) const {
    return std::ranges::equal(inputs, m_arguments, [&](const Tensor& input, int position) {
        return position < 0
                   ? !input
                   : input.dtype() == m_tensors[position].dtype() && input.dims() == m_tensors[position].dims();
    });
}

Tensors RunPlan::run(Inputs inputs, std::vector<TimedStep>* steps, const Progress& progress) {
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (m_arguments[i] >= 0) m_tensors[m_arguments[i]] = inputs[i];
    }
    for (size_t i = 0; i < m_results.size(); ++i) {
        Tensor& result = m_tensors[m_results[i]];
        if (m_isFresh[i]) result = Tensor(result.dtype(), result.dims());
    }
    std::vector<Milliseconds> times;
    for (Part& part : m_parts) {
        progress.checkCancelled();
        part.inputs.refresh(m_tensors);
        part.outputs.refresh(m_tensors);
        times.resize(steps ? part.steps.size() : 0);
        part.compiled->run(part.inputs.tensors, part.outputs.tensors, times);
        for (size_t i = 0; i < times.size(); ++i) steps->emplace_back(part.steps[i]).time = times[i];
    }
    Tensors results;
    for (const int position : m_results) results.push_back(m_tensors[position]);
    if (m_scratch) releaseOperands();
    return results;
}

void RunPlan::releaseOperands() {
    const auto release = [](Tensor& tensor) { tensor = {tensor.dtype(), tensor.dims(), nullptr}; };
    for (const int position : m_arguments) {
        if (position >= 0) release(m_tensors[position]);
    }
    for (size_t i = 0; i < m_results.size(); ++i) {
        if (m_isFresh[i]) release(m_tensors[m_results[i]]);
    }
    for (Part& part : m_parts) part.inputs.tensors = part.outputs.tensors = {};
}

}  // namespace kerf
