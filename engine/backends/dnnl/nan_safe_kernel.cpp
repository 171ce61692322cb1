#include "engine/backends/dnnl/nan_safe_kernel.h"

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/chain.h"

namespace kerf::onednn {

std::span<const PostOp> postOpsLosingNan(std::span<const PostOp> postOps) {
    const auto losesNan = [](const PostOp& op) {
        return op.fn == Fn::Relu || op.fn == Fn::Max || op.fn == Fn::Min || (op.fn == Fn::PRelu && op.scalar == 0);
    };
    return {std::ranges::find_if(postOps, losesNan), postOps.end()};
}

NanSafeKernelFactory nanSafeKernel(Compiler& compiler, std::span<const PostOp> postOps,
                                   const std::vector<Library::Argument>& arguments, DType resultType,
                                   std::function<dnnl::primitive_desc()> describe) {
    const Library::Argument& result = *std::ranges::find(arguments, DNNL_ARG_DST, &Library::Argument::id);
    const auto size = int64_t(result.desc.get_size()) / elementSize(resultType);
    Chain chain(size, DType::Float32);
    std::vector<HostPlan::Place> places;
    const auto addOperand = [&](HostPlan::Place place, DType dtype, int64_t length) {
        places.push_back(place);
        return chain.addOperand({{size / length, length}, {0, 1}}, dtype);
    };
    std::unordered_map<SlotId, Chain::Register> registers{
        {postOps[0].input, addOperand(result.place, resultType, size)}};
    for (const PostOp& op : postOps) {
        if (op.kind == PostOp::Kind::Residual) registers[op.operand] = addOperand(result.place, resultType, size);
        for (const InstructionId id : op.instructions) {
            const Instruction& instruction = compiler.at(id);
            std::vector<Chain::Register> inputs;
            for (const SlotId slot : instruction.inputs) {
                if (!registers.contains(slot)) {
                    const TensorBuffer operand = compiler.store.fetch(slot, Form::Plain, id);
                    const int64_t length = op.kind == PostOp::Kind::PerChannel ? product(operand.layout.dims) : 1;
                    registers[slot] = addOperand(operand.place, operand.dtype, length);
                }
                inputs.push_back(registers.at(slot));
            }
            registers[instruction.outputs[0]] = chain.addStep(instruction.op.as<Elementwise>()->fn, inputs);
        }
    }
    return [=, &plan = compiler.plan, describe = std::move(describe)]() -> HostPlan::Kernel {
        const dnnl::primitive_desc primitive = describe();
        require(bool(primitive), "oneDNN has no kernel for it that keeps NaN; run it on cpu");
        const Tensor scratch(DType::UInt8, {int64_t(primitive.scratchpad_desc().get_size())});
        BoundPrimitive bound(dnnl::primitive(primitive), primitive.get_engine(), threadCount());
        for (const auto& [id, desc, place] : arguments) bound.bind(id, desc, plan.address(place));
        bound.bind(DNNL_ARG_SCRATCHPAD, primitive.scratchpad_desc(), scratch.raw());

        const Tensor output = viewAt(plan.address(places[0]), resultType, {size});
        Tensor residual;  // It starts out in the result's memory, which the kernel overwrites.
        std::vector<const std::byte*> addresses{output.raw()};
        for (const HostPlan::Place place : std::span(places).subspan(1)) {
            if (place == places[0]) residual = output.clone();
            addresses.push_back(place == places[0] ? residual.raw() : plan.address(place));
        }
        return [bound, scratch, output, residual, chain, addresses] {
            if (residual) residual.assign(output);
            bound();
            chain.run(addresses, output.raw(), output.dtype());
        };
    };
}

}  // namespace kerf::onednn
