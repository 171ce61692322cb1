#include "engine/runtime/check/device_check.h"

#include "engine/runtime/check/deviation.h"

namespace kerf {
namespace {

void compare(CheckResult& result, const Tensor& actual, const Tensor& expected, double tolerance) {
    const Deviation deviation = deviationOf(actual, expected);
    result.deviation = std::max(result.deviation, deviation.relative);
    if (deviation.relative > tolerance) result.failure += (result.failure.empty() ? "" : "; ") + deviation.worst;
}

}  // namespace

CheckResult checkKernels(const KernelCase& sample, const Device& device, const RunOptions& options) {
    CheckResult result{std::string(sample.name)};
    const InstructionDevice* kernels = asInstructionDevice(device);
    if (!kernels) return {.name = result.name, .refusal = "it runs only whole ops, so check it on a net"};
    SampleProgram built;
    const Segment segment = built.segmentFor(sample.build(built));
    const Program& program = built.program();
    for (const InstructionId id : segment.instructions) {
        result.refusal = kernels->refusal(program, program.instructions[id]);
        if (result.refusal) return result;
    }
    Tensors inputs, outputs;
    for (const SlotId slot : segment.inputs) inputs.push_back(program.evaluate(slot));
    for (const SlotId slot : segment.outputs) outputs.emplace_back(program.type(slot).dtype, program.dims(slot));
    try {
        device.requirePrecision(options.precision);
        const std::unique_ptr<CompiledSegment> compiled = kernels->compile(program, segment, options, {});
        // A second run finds memory as the first left it, and a timed one takes another path.
        for (const size_t timedSteps : {size_t{0}, compiled->steps().size()}) {
            for (const Tensor& output : outputs) std::fill_n(output.raw(), output.bytes(), std::byte{0x7B});
            std::vector<Milliseconds> times(timedSteps);
            compiled->run(inputs, outputs, times);
            for (size_t i = 0; i < outputs.size(); ++i) {
                compare(result, outputs[i], program.evaluate(segment.outputs[i]),
                        kernelTolerance(outputs[i].dtype(), options.precision));
            }
            if (!result.failure.empty()) break;
        }
    } catch (const Error& error) {
        result.failure = error.what();
    }
    return result;
}

std::vector<CheckResult> checkNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                                  const RunOptions& options, const Progress& progress) {
    const std::vector<ValueId>& outputs = graph->outputs;
    require(!outputs.empty(), "the net has no outputs");
    std::vector<CheckResult> results;
    for (const ValueId output : outputs) results.push_back({graph->values[output].source});
    Reference reference({{graph, {}, {options.threads}}, outputs, {.samples = {inputs}}}, progress);
    reference.run([&](const Reference::Run& run) {
        const Tensors actual = RunSide{graph, schedule, options}.run(run.sample.inputs, outputs, progress);
        const std::vector<double> tolerances = netTolerances(reference.shapes(), options.precision);
        const auto toleranceFor = [&](ValueId output) {
            return deviceTolerance(run.values.at(output).dtype(), tolerances[output]);
        };
        const std::vector<Comparison> comparisons =
            reference.compare(run, outputs, actual, toleranceFor, CompareUntil::End);
        for (size_t i = 0; i < results.size(); ++i) {
            results[i].deviation = std::max(results[i].deviation, comparisons[i].error);
            if (!comparisons[i].mismatch.empty()) results[i].failure = "it " + comparisons[i].mismatch + run.where();
        }
        return std::ranges::all_of(results, &std::string::empty, &CheckResult::failure);
    });
    require(reference.hasRun(), "{}", reference.givenFailure());

    const Evidence::Coverage coverage = reference.coverage();
    const auto isHidden = [&](ValueId output) { return coverage.hiddenBy[output] != noValue; };
    // A part of some output may be uninformative where none is as a whole.
    const std::string partly = std::ranges::any_of(outputs, isHidden) ? "" : reference.verdict().reason;
    for (size_t i = 0; i < results.size(); ++i) {
        if (!results[i].failure.empty()) continue;
        results[i].unverified = isHidden(outputs[i]) ? reference.evidence().explain(outputs[i], coverage) : partly;
    }
    return results;
}

}  // namespace kerf
