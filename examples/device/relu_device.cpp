// A plugin that adds a device which runs Relu and nothing else. Every other op falls back to `cpu`.
// Usage: KERF_PLUGINS=build/librelu_device.so kerf profile MODEL --device relu

#include <map>

#include "engine/ir/ops/elementwise.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/host/host_plan.h"

using namespace kerf;

namespace {

class ReluDevice final : public InstructionDevice {
public:
    std::string name() const override { return "relu"; }

    Refusal refusal(const Program& program, const Instruction& instruction) const override {
        const auto* op = instruction.op.as<Elementwise>();
        if (!op || op->fn != Fn::Relu) return "it runs only Relu";
        if (program.type(instruction.inputs[0]).dtype != DType::Float32) return "it takes only float32";
        return {};
    }

    std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment,
                                             const RunOptions& /*options*/,
                                             const Progress& /*progress*/) const override {
        auto plan = std::make_unique<HostPlan>();
        std::map<SlotId, HostPlan::Place> places;
        std::vector<HostPlan::Place> inputs, outputs;
        for (const SlotId slot : segment.inputs)
            inputs.push_back(places[slot] = plan->allocate(bytesOf(program, slot)));
        for (const InstructionId id : segment.instructions) {
            const Instruction& relu = program.instructions[id];
            const int64_t count = product(program.dims(relu.outputs[0]));
            const std::array touched{places.at(relu.inputs[0]),
                                     places[relu.outputs[0]] = plan->allocate(bytesOf(program, relu.outputs[0]))};
            plan->addStep(
                {.label = "Relu", .instructions = {id}}, relu.origin, touched, [&plan = *plan, touched, count] {
                    const auto* x = reinterpret_cast<const float*>(plan.address(touched[0]));
                    auto* y = reinterpret_cast<float*>(plan.address(touched[1]));
                    return [=] { std::transform(x, x + count, y, [](float value) { return std::max(value, 0.F); }); };
                });
        }
        for (const SlotId slot : segment.outputs) outputs.push_back(places.at(slot));
        plan->finish(program, segment, inputs, outputs);
        return plan;
    }
};

class ReluBackend final : public Backend {
public:
    std::string name() const override { return "relu"; }
    std::optional<DeviceTraits> traits(std::string_view suffix) const override {
        if (!suffix.empty()) return std::nullopt;
        return DeviceTraits{.isOnHost = true};
    }
    std::vector<DeviceInfo> devices() const override { return {{"relu", true, "", "The example plugin"}}; }
    DevicePtr open(std::string_view /*suffix*/) const override { return std::make_shared<ReluDevice>(); }
};

const Registration<Backend, ReluBackend> registration;

}  // namespace
