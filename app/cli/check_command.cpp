#include "app/cli/commands.h"
#include "app/cli/prepared_run.h"
#include "app/cli/verification_report.h"
#include "app/options/cut_options.h"
#include "engine/runtime/check/device_check.h"

namespace kerf {
namespace {

std::vector<CheckResult> runChecks(const Arguments& arguments) {
    if (arguments.has("model") || arguments.has("plan")) {
        const PreparedRun run = prepareRun(arguments);
        return checkNet(run.model.graph, run.schedule, run.inputs, run.options, arguments.progress());
    }
    if (!arguments.has("device")) throw UsageError("give a net to check, or a device with --device");
    arguments.refuseAll(netOptions() + cutOptions(), "without a net");
    arguments.refuse({"inputs"}, "without a net");
    const DevicePtr device = openDevice(arguments.text("device"));
    const RunOptions options = runOptionsFrom(arguments, {{device, {}}});
    std::vector<CheckResult> results;
    for (const KernelCase& sample : kernelCases()) {
        arguments.progress().checkCancelled();
        results.push_back(checkKernels(sample, *device, options));
    }
    return results;
}

/// The result, and the reason for it.
std::pair<std::string, std::string> verdictOf(const CheckResult& result) {
    if (result.refusal) return {"skipped", *result.refusal};
    if (!result.failure.empty()) return {"failed", result.failure};
    return {result.unverified.empty() ? "passed" : "not verified", result.unverified};
}

int check(const Arguments& arguments) {
    const std::vector<CheckResult> results = runChecks(arguments);
    Json checks = Json::array();
    std::vector<std::vector<std::string>> rows{{"Check", "Deviation", "Result"}};
    bool hasFailed = false;
    std::string unverified;
    for (const CheckResult& result : results) {
        hasFailed = hasFailed || !result.failure.empty();
        if (unverified.empty()) unverified = result.unverified;
        const auto [verdict, reason] = verdictOf(result);
        checks.push_back(
            {{"name", result.name}, {"result", verdict}, {"deviation", result.deviation}, {"reason", reason}});
        rows.push_back({result.name, result.refusal ? "" : fmt::format("{:.1e}", result.deviation),
                        reason.empty() ? verdict : verdict + ": " + reason});
    }
    if (std::ranges::all_of(results, &Refusal::has_value, &CheckResult::refusal))
        unverified = "the device refuses every kernel";
    const std::optional<std::string> failure =
        unverified.empty() ? std::nullopt : strictFailure(arguments, {.reason = unverified});
    Json json{{"passed", !hasFailed && unverified.empty()}, {"checks", checks}};
    if (failure) json["error"] = *failure;
    arguments.has("json") ? printJson(json) : printTable("lrl", rows);
    if (failure) throw FailedCheck(*failure);
    return hasFailed ? 1 : 0;
}

}  // namespace

Command checkCommand() {
    Options options = preparedRunOptions();
    std::ranges::find(options, "model", &Option::names)->required = false;
    options.push_back({"--strict", "", "Fail also if the runs do not verify every output"});
    return {"check", "Compare a device with the reference kernels: on a net, or else kernel by kernel", options, check};
}

}  // namespace kerf
