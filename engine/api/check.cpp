#include "engine/api/check.h"

#include "engine/base/json.h"

namespace kerf {

bool CheckReport::hasFailed() const {
    return std::ranges::any_of(checks, [](const CheckResult& check) { return !check.failure.empty(); });
}

std::string CheckReport::whyUnverified() const {
    if (std::ranges::all_of(checks, &Refusal::has_value, &CheckResult::refusal))
        return "the device refuses every kernel";
    const auto first = std::ranges::find_if(checks, [](const CheckResult& check) { return !check.unverified.empty(); });
    return first == checks.end() ? "" : first->unverified;
}

CheckReport checkOnNet(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress) {
    const PreparedRun run = prepareRun(snapshot, settings, progress);
    return {checkNet(run.graph, run.schedule, run.inputs, settings.options, progress), run.notes};
}

CheckReport checkDevice(const std::string& device, const RunOptions& options, const Progress& progress) {
    const DevicePtr opened = openDevice(device);
    requireUsedPrecision({{opened, {}}}, options.precision);
    CheckReport report;
    for (const KernelCase& sample : kernelCases()) {
        progress.checkCancelled();
        report.checks.push_back(checkKernels(sample, *opened, options));
    }
    return report;
}

std::pair<std::string, std::string> verdictOf(const CheckResult& result) {
    if (result.refusal) return {"skipped", *result.refusal};
    if (!result.failure.empty()) return {"failed", result.failure};
    return {result.unverified.empty() ? "passed" : "not verified", result.unverified};
}

Json toJson(const CheckReport& report) {
    Json checks = Json::array();
    for (const CheckResult& check : report.checks) {
        const auto [verdict, reason] = verdictOf(check);
        checks.push_back(
            {{"name", check.name}, {"result", verdict}, {"deviation", check.deviation}, {"reason", reason}});
    }
    return {{"passed", !report.hasFailed() && report.whyUnverified().empty()}, {"checks", checks}};
}

}  // namespace kerf
