#include "engine/backends/dnnl/compiler.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/fixed_point.h"
#include "engine/ir/ops/kernels/chain.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/resize.h"

namespace kerf::onednn {
namespace {

/// The op as it reads and writes tensors stored in `form`, if it can.
std::optional<Op> inStoredAxes(const Op& op, Form form, int rank) {
    const auto stored = [&](int64_t axis) { return storedAxis(form, int(axis), rank); };
    if (op.is<Cast>() || op.is<Requantize>()) return op;
    if (const auto* reduce = op.as<Reduce>()) {
        Reduce moved = *reduce;
        std::ranges::transform(moved.axes, moved.axes.begin(), stored);
        std::ranges::sort(moved.axes);
        return moved;
    }
    if (const auto* resize = op.as<Resize>(); resize && resize->region.empty()) {
        Resize moved = *resize;
        moved.shape = toShape(inStoredOrder(form, toInts(resize->shape)));
        if (!moved.scales.empty()) std::rotate(moved.scales.begin() + 1, moved.scales.begin() + 2, moved.scales.end());
        return moved;
    }
    if (const auto* softmax = op.as<Softmax>()) return Softmax{stored(softmax->axis), softmax->log};
    if (const auto* pad = op.as<Pad>())
        return Pad{toShape(inStoredOrder(form, toInts(pad->before))), toShape(inStoredOrder(form, toInts(pad->after))),
                   pad->mode};
    return std::nullopt;
}

}  // namespace

void addChain(Compiler& compiler, const std::vector<InstructionId>& instructions) {
    const Instruction& root = compiler.at(instructions.back());
    const Ints dims = compiler.program.dims(root.outputs[0]);
    std::unordered_map<SlotId, Chain::Register> registers;
    for (const InstructionId id : instructions) registers[compiler.at(id).outputs[0]] = -1;

    // The result takes the form of the operands that are as large as it is.
    std::vector<std::pair<SlotId, TensorBuffer>> operands;
    Form form = Form::Plain;
    DType resultType = compiler.dtypeOf(root.outputs[0]);
    for (const InstructionId id : instructions) {
        for (const SlotId input : compiler.at(id).inputs) {
            if (!registers.emplace(input, -1).second) continue;
            TensorBuffer buffer = compiler.store.find(input);
            if (buffer.layout.dims == dims) form = std::max(form, buffer.layout.nearestForm());
            if (buffer.dtype != compiler.dtypeOf(input) && resultType == DType::Float32) resultType = buffer.dtype;
            operands.emplace_back(input, std::move(buffer));
        }
    }
    Chain chain(product(dims), DType::Float32);
    std::vector<HostPlan::Place> places;
    for (auto& [slot, buffer] : operands) {
        // Gathering across the grain an element at a time is slower than a transposing copy.
        const bool isAcross = buffer.layout.dims == dims && buffer.layout.nearestForm() != form;
        if (isAcross && std::ranges::count(buffer.layout.strides, 0) == 0)
            buffer = compiler.store.fetch(slot, form, buffer.dtype, instructions.back());
        registers[slot] = chain.addOperand(buffer.layout.viewFor(form, dims), buffer.dtype);
        places.push_back(buffer.place);
    }
    for (const InstructionId id : instructions) {
        const Instruction& instruction = compiler.at(id);
        std::vector<Chain::Register> arguments;
        for (const SlotId input : instruction.inputs) arguments.push_back(registers.at(input));
        const auto* elementwise = instruction.op.as<Elementwise>();
        registers[instruction.outputs[0]] = elementwise ? chain.addStep(elementwise->fn, arguments) : arguments[0];
    }
    places.push_back(compiler.store.make(root.outputs[0], form, resultType).place);
    compiler.plan.addStep(compiler.stepFor(instructions), root.origin, places,
                          [&plan = compiler.plan, chain, places, resultType] {
                              std::vector<const std::byte*> addresses;
                              for (const HostPlan::Place place : places) addresses.push_back(plan.address(place));
                              return [chain, addresses, out = plan.address(places.back()), resultType] {
                                  chain.run(addresses, out, resultType);
                              };
                          });
}

void addNormalize(Compiler& compiler, const FusionGroup& group, const FusedNormalize& match) {
    RowNormalization<float> how{match.op.epsilon, match.op.centered};
    for (const auto& [slot, data] : {std::pair(match.scale, &how.scale), std::pair(match.shift, &how.shift)}) {
        if (slot == noSlot) continue;
        const Tensor constant = compiler.program.evaluate(slot);
        compiler.plan.hold(constant);
        *data = constant.data<float>();
    }
    const Ints dims = compiler.program.dims(match.result);
    const AxisSplit split(dims, match.op.axis, int(dims.size()) - match.op.axis);
    const std::array places{compiler.store.fetch(match.input, Form::Plain, group.head).place,
                            compiler.store.make(match.result, Form::Plain, DType::Float32).place};
    compiler.plan.addStep(compiler.stepFor(group.instructions), compiler.at(group.head).origin, places,
                          [&plan = compiler.plan, places, split, how] {
                              return [in = reinterpret_cast<const float*>(plan.address(places[0])),
                                      out = reinterpret_cast<float*>(plan.address(places[1])), split, how] {
                                  parallelFor(split.outer, split.length * 2, [&](int64_t begin, int64_t end) {
                                      normalizeRows(in + begin * split.length, out + begin * split.length, end - begin,
                                                    split.length, how);
                                  });
                              };
                          });
}

void addReference(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    Form form =
        instruction.inputs.empty() ? Form::Plain : compiler.store.find(instruction.inputs[0]).layout.nearestForm();
    const int rank = form == Form::Plain ? 0 : compiler.program.type(instruction.inputs[0]).rank();
    const std::optional<Op> op = form == Form::Plain ? std::nullopt : inStoredAxes(instruction.op, form, rank);
    if (!op) form = Form::Plain;
    std::vector<HostPlan::Operand> inputs, outputs;
    for (const SlotId slot : instruction.inputs) {
        const Form own = inputs.empty() ? form : Form::Plain;
        inputs.push_back(asStored(compiler.store.fetch(slot, own, id), own));
    }
    for (const SlotId slot : instruction.outputs)
        outputs.push_back(asStored(compiler.store.make(slot, form, compiler.dtypeOf(slot)), form));
    compiler.plan.addReferenceStep(compiler.stepFor({id}), instruction.origin, op.value_or(instruction.op), inputs,
                                   outputs);
}

}  // namespace kerf::onednn
