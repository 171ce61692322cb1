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

void addUnfused(Compiler& compiler, std::span<const PostOp> postOps) {
    for (const PostOp& op : postOps)
        op.instructions.size() > 1 ? addChain(compiler, op.instructions) : addInstruction(compiler, op.instructions[0]);
}

void addPrimitive(Compiler& compiler, FusedPrimitive whole) {
    // Where the library has no fast kernel with all the post-ops, it may have one with fewer.
    const auto add = compiler.at(whole.head).op.is<MatMul>() ? addProduct : addConvolution;
    for (FusedPrimitive tried = whole;; tried.postOps.pop_back()) {
        if (add(compiler, tried)) return addUnfused(compiler, std::span(whole.postOps).subspan(tried.postOps.size()));
        if (tried.postOps.empty()) break;
    }
    if (whole.quantizedInput) {
        addChain(compiler, whole.quantizedInput->instructions);
        whole.quantizedInput.reset();
        whole.isWidened = true;
        return addPrimitive(compiler, std::move(whole));
    }
    addInstruction(compiler, whole.head);
    addUnfused(compiler, whole.postOps);
}

void addGroup(Compiler& compiler, const FusionGroup& group) {
    if (const auto* match = std::get_if<FusedPrimitive>(&group.match)) return addPrimitive(compiler, *match);
    if (const auto* match = std::get_if<FusedNormalize>(&group.match)) return addNormalize(compiler, group, *match);
    if (const auto* match = std::get_if<AttentionMatch>(&group.match)) return addAttention(compiler, group, *match);
    if (std::holds_alternative<ElementwiseTree>(group.match)) return addChain(compiler, group.instructions);
    addInstruction(compiler, group.head);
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
        for (const FusionGroup& group : fuse(program, segment)) {
            progress.checkCancelled();
            blaming(compiler.at(group.head).origin, [&] {
                try {
                    addGroup(compiler, group);
                } catch (const dnnl::error& error) {
                    fail("oneDNN failed: {}", error.what());
                }
            });
            constants.release(group.instructions);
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
