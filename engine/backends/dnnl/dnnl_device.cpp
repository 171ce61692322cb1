#include "engine/backends/dnnl/dnnl_device.h"

#include "engine/backends/dnnl/compiler.h"
#include "engine/backends/dnnl/constant_uses.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/matmul.h"

namespace kerf {
namespace onednn {
namespace {

void addInstruction(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    if (instruction.op.is<Elementwise>() && compiler.dtypeOf(instruction.inputs.back()) == DType::Float32)
        return addChain(compiler, {id});
    if (!addView(compiler, id) && !addConcat(compiler, id) && !addPoolOrLrn(compiler, id)) addReference(compiler, id);
}

/// Where the library has no fast kernel for the whole unit, it may have one with fewer of the ops that follow.
bool addLongestKernel(Compiler& compiler, const FusionGroup& unit) {
    const auto add = compiler.at(unit.instructions[unit.head]).op.is<MatMul>() ? addProduct : addConvolution;
    for (FusionGroup tried = unit; tried.instructions.size() > unit.head; tried.instructions.pop_back()) {
        const bool splitsGate = unit.gate && tried.instructions.back() >= unit.gate->instructions.front() &&
                                tried.instructions.back() < unit.gate->instructions.back();
        if (splitsGate || !add(compiler, tried)) continue;
        for (const InstructionId id : std::span(unit.instructions).subspan(tried.instructions.size()))
            addInstruction(compiler, id);
        return true;
    }
    return false;
}

void addPrimitive(Compiler& compiler, const FusionGroup& unit) {
    if (addLongestKernel(compiler, unit)) return;
    if (unit.quantizedInput != noSlot) {
        const auto head = unit.instructions.begin() + int64_t(unit.head);
        addChain(compiler, {unit.instructions.begin(), head});
        return addPrimitive(compiler, {.kind = unit.kind,
                                       .instructions = {head, unit.instructions.end()},
                                       .isWidened = true,
                                       .spentResidual = unit.spentResidual});
    }
    for (const InstructionId id : unit.instructions) addInstruction(compiler, id);
}

void addUnit(Compiler& compiler, const FusionGroup& unit) {
    switch (unit.kind) {
    case FusionGroup::Kind::Single: return addInstruction(compiler, unit.instructions[0]);
    case FusionGroup::Kind::Chain: return addChain(compiler, unit.instructions);
    case FusionGroup::Kind::Primitive: return addPrimitive(compiler, unit);
    case FusionGroup::Kind::Attention: return addAttention(compiler, unit);
    case FusionGroup::Kind::Normalize: return addNormalize(compiler, unit);
    }
}

class DnnlDevice final : public InstructionDevice {
public:
    std::string name() const override { return "dnnl"; }

    Refusal refusal(const Program& program, const Instruction& instruction) const override {
        for (const SlotId output : instruction.outputs) {
            const DType dtype = program.type(output).dtype;
            if (elementSize(dtype) == 0) return fmt::format("it has no kernels for {} elements", dtype);
        }
        return {};
    }

    std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment, const RunOptions& options,
                                             const Progress& progress) const override {
        require(options.precision != Precision::Bf16 || hasBFloat16(), "this processor has no bf16 instructions");
        auto plan = std::make_unique<NanCheckedSegment>();
        Compiler compiler{program, *plan, options.precision == Precision::Bf16 ? DType::BFloat16 : DType::Float32};
        std::vector<HostPlan::Place> inputs, outputs;
        for (const SlotId input : segment.inputs) inputs.push_back(compiler.store.find(input).place);
        for (const InstructionId id : segment.instructions) {
            const Instruction& instruction = compiler.at(id);
            const auto* concat = instruction.op.as<Concat>();
            if (concat && concat->axis == 1) compiler.extendedBy.emplace(instruction.inputs[0], instruction.outputs[0]);
        }
        ConstantUses constants(program, segment);
        for (const FusionGroup& unit : fuse(program, segment)) {
            progress.checkCancelled();
            blaming(compiler.at(unit.instructions[unit.head]).origin, [&] {
                try {
                    addUnit(compiler, unit);
                } catch (const dnnl::error& error) {
                    fail("oneDNN failed: {}", error.what());
                }
            });
            constants.release(unit.instructions);
        }
        for (const SlotId output : segment.outputs) {
            outputs.push_back(compiler.store.fetch(output, Form::Plain, program.slots[output].producer).place);
        }
        compiler.plan.finish(program, segment, std::move(inputs), std::move(outputs));
        return plan;
    }
};

}  // namespace

}  // namespace onednn

DevicePtr makeDnnlDevice() { return std::make_shared<onednn::DnnlDevice>(); }

std::string describeDnnl() {
    const dnnl::version_t& version = *dnnl::version();
    return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace kerf
