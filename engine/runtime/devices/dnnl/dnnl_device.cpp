#include "engine/runtime/devices/dnnl/dnnl_device.h"

#include "engine/lowering/op_error.h"
#include "engine/ops/matmul.h"
#include "engine/runtime/devices/dnnl/compiler.h"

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
void addPrimitive(Compiler& compiler, const Unit& unit) {
    Unit tried = unit;
    const auto add = compiler.at(unit.instructions[unit.head]).op.is<MatMul>() ? addProduct : addConvolution;
    while (tried.instructions.size() > unit.head && !add(compiler, tried)) tried.instructions.pop_back();
    const size_t done = tried.instructions.size() > unit.head ? tried.instructions.size() : 0;
    for (const InstructionId id : std::span(unit.instructions).subspan(done)) addInstruction(compiler, id);
}

void addUnit(Compiler& compiler, const Unit& unit) {
    switch (unit.kind) {
    case Unit::Kind::Single: return addInstruction(compiler, unit.instructions[0]);
    case Unit::Kind::Chain: return addChain(compiler, unit.instructions);
    case Unit::Kind::Primitive: return addPrimitive(compiler, unit);
    case Unit::Kind::Attention: return addAttention(compiler, unit);
    case Unit::Kind::Normalize: return addNormalize(compiler, unit);
    }
}

class DnnlDevice final : public Device {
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
        require(options.precision == Precision::Fp32 || options.precision == Precision::Bf16,
                "dnnl computes in fp32 or bf16, not in {}", options.precision);
        auto plan = std::make_unique<HostPlan>();
        Compiler compiler{program, *plan, options.precision == Precision::Bf16 ? DType::BFloat16 : DType::Float32};
        std::vector<HostPlan::Place> inputs, outputs;
        for (const SlotId input : segment.inputs) inputs.push_back(compiler.store.find(input).place);
        for (const InstructionId id : segment.instructions) {
            const Instruction& instruction = compiler.at(id);
            const auto* concat = instruction.op.as<Concat>();
            if (concat && concat->axis == 1) compiler.extendedBy.emplace(instruction.inputs[0], instruction.outputs[0]);
        }
        for (const Unit& unit : fuse(program, segment)) {
            progress.checkCancelled();
            blaming(compiler.at(unit.instructions[unit.head]).origin, [&] {
                try {
                    addUnit(compiler, unit);
                } catch (const dnnl::error& error) {
                    fail("oneDNN failed: {}", error.what());
                }
            });
        }
        for (const SlotId output : segment.outputs) {
            outputs.push_back(compiler.store.fetch(output, Form::Plain, program.slots[output].producer).place);
        }
        plan->finish(std::move(inputs), std::move(outputs));
        return plan;
    }
};

}  // namespace

Step Compiler::stepFor(std::vector<InstructionId> instructions) const {
    std::string label;
    for (const InstructionId id : instructions)
        label += fmt::format("{}{}", label.empty() ? "" : "+", labelOf(at(id).op));
    return {.label = std::move(label), .instructions = std::move(instructions)};
}

}  // namespace onednn

DevicePtr makeDnnlDevice() { return std::make_shared<onednn::DnnlDevice>(); }

std::string describeDnnl() {
    const dnnl::version_t& version = *dnnl::version();
    return fmt::format("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace kerf
