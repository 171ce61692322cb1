// Adds a device that runs Relu and nothing else, and profiles a net on it. Every other op falls back to `cpu`.
// Usage: relu_device MODEL

#include "engine/api/model_io.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/runtime/host/host_plan.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/sample_inputs.h"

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

}  // namespace

int main(int argc, char** argv) try {
    require(argc == 2, "usage: relu_device MODEL");
    const GraphPtr graph = loadModel(argv[1]).graph;
    const Profile profile = profileNet(graph, scheduleOn(*graph, std::make_shared<ReluDevice>()),
                                       drawInputs(*inferShapes(graph)), {.runs = 3});
    for (const TimedStep& step : profile.steps)
        fmt::print("{:8.4f} ms  {:5} {}\n", step.time.count(), step.device, step.label);
    return 0;
} catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
