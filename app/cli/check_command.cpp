#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/prepared_run.h"
#include "engine/runtime/check/device_check.h"

namespace kerf {
namespace {

std::vector<CheckResult> runChecks(const Arguments& arguments) {
    if (arguments.has("model")) {
        const PreparedRun run = prepareRun(arguments);
        return checkNet(run.model.graph, run.schedule, run.inputs, run.options);
    }
    if (!arguments.has("device")) throw UsageError("give a net to check, or a device with --device");
    const RunOptions options = runOptionsFrom(arguments);
    const DevicePtr device = openDevice(arguments.text("device"));
    std::vector<CheckResult> results;
    for (const KernelCase& sample : kernelCases()) {
        arguments.progress().checkCancelled();
        results.push_back(checkKernels(sample, *device, options));
    }
    return results;
}

int check(const Arguments& arguments) {
    bool passed = true;
    Json checks = Json::array();
    std::vector<std::vector<std::string>> rows{{"Check", "Deviation", "Result"}};
    for (const CheckResult& result : runChecks(arguments)) {
        passed = passed && result.failure.empty();
        const std::string verdict = result.refusal ? "skipped" : result.failure.empty() ? "passed" : "failed";
        const std::string reason = result.refusal.value_or(result.failure);
        checks.push_back(
            {{"name", result.name}, {"result", verdict}, {"deviation", result.deviation}, {"reason", reason}});
        rows.push_back({result.name, result.refusal ? "" : fmt::format("{:.1e}", result.deviation),
                        reason.empty() ? verdict : verdict + ": " + reason});
    }
    arguments.has("json") ? printJson({{"passed", passed}, {"checks", checks}}) : printTable("lrl", rows);
    return passed ? 0 : 1;
}

}  // namespace

Command checkCommand() {
    Options options = preparedRunOptions();
    std::ranges::find(options, "model", &Option::names)->required = false;
    return {"check", "Compare a device with the reference kernels: on a net, or else kernel by kernel", options, check};
}

}  // namespace kerf
