#include "engine/runtime/host/cpu_device.h"

#include <thread>
#include <unordered_map>

#include "engine/base/platform/system.h"
#include "engine/base/text.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/movement.h"
#include "engine/runtime/host/host_plan.h"

namespace kerf {
namespace {

class CpuDevice final : public InstructionDevice {
public:
    std::string name() const override { return hostDevice; }

    DeviceTraits traits() const override {
        return {.isReference = true,
                .isOnHost = true,
                .hardware = {.peakFlops = 250e9, .bandwidth = 40e9, .linkSpeed = 10e9},
                .deviceTypes = {"CPU"}};
    }

    Refusal refusal(const Program& /*program*/, const Instruction& /*instruction*/) const override { return {}; }

    std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment,
                                             const RunOptions& /*options*/, const Progress& progress) const override {
        auto plan = std::make_unique<HostPlan>();
        std::unordered_map<SlotId, HostPlan::Place> places;
        const auto placesOf = [&](const std::vector<SlotId>& slots) {
            std::vector<HostPlan::Place> found;
            for (const SlotId slot : slots) {
                if (!places.contains(slot)) {
                    places[slot] = program.slots[slot].constant ? plan->hold(program.evaluate(slot))
                                                                : plan->allocate(bytesOf(program, slot));
                }
                found.push_back(places[slot]);
            }
            return found;
        };
        const auto operandsOf = [&](const std::vector<SlotId>& slots) {
            std::vector<HostPlan::Operand> operands;
            for (const HostPlan::Place place : placesOf(slots)) {
                const SlotId slot = slots[operands.size()];
                operands.push_back({place, program.type(slot).dtype, program.dims(slot)});
            }
            return operands;
        };
        for (const InstructionId id : segment.instructions) {
            progress.checkCancelled();
            const Instruction& instruction = program.instructions[id];
            const std::vector<HostPlan::Operand> inputs =
                blaming(instruction.origin, [&] { return operandsOf(instruction.inputs); });
            if (instruction.op.is<Reshape>()) {
                places[instruction.outputs[0]] = inputs[0].place;
            } else {
                plan->addReferenceStep(stepOf(program, {id}), instruction.origin, instruction.op, inputs,
                                       operandsOf(instruction.outputs));
            }
        }
        plan->finish(program, segment, placesOf(segment.inputs), placesOf(segment.outputs));
        return plan;
    }
};

}  // namespace

std::shared_ptr<const InstructionDevice> makeCpuDevice() { return std::make_shared<CpuDevice>(); }

std::string describeProcessor() {
    return fmt::format("{}, {}", platform::processorName(), counted(std::thread::hardware_concurrency(), "core"));
}

}  // namespace kerf
