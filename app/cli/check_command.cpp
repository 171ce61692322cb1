#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/cut_options.h"
#include "engine/api/check.h"
#include "engine/api/save.h"

namespace kerf {
namespace {

CheckReport runChecks(const Arguments& arguments) {
    if (arguments.has("model") || arguments.has("plan")) {
        const auto [snapshot, settings] = openToRun(arguments);
        return checkOnNet(*snapshot, settings, arguments.progress());
    }
    if (!arguments.has("device")) throw UsageError("give a net to check, or a device with --device");
    arguments.refuseAll(netOptions() + cutOptions(), "without a net");
    arguments.refuse({"inputs"}, "without a net");
    return checkDevice(arguments.text("device"), runOptionsFrom(arguments), arguments.progress());
}

void printChecks(const CheckReport& report) {
    Rows rows{{"Check", "Deviation", "Result"}};
    for (const CheckResult& result : report.checks) {
        const auto [verdict, reason] = verdictOf(result);
        rows.push_back({result.name, result.refusal ? "" : fmt::format("{:.1e}", result.deviation),
                        reason.empty() ? verdict : verdict + ": " + reason});
    }
    printTable("lrl", rows);
}

int check(const Arguments& arguments) {
    const CheckReport report = runChecks(arguments);
    printNotes(report.notes);
    const std::string unverified = arguments.has("strict") ? report.whyUnverified() : "";
    printResult(
        arguments, [&] { return toJson(report); }, [&] { printChecks(report); },
        unverified.empty() ? std::nullopt : strictFailure({.reason = unverified}));
    return report.hasFailed() ? 1 : 0;
}

}  // namespace

Command checkCommand() {
    const Options own = {{"--strict", "", "Fail also if the runs do not verify every output"}};
    return {"check", "Compare a device with the reference kernels: on a net, or else kernel by kernel",
            plannedModelOption() + runOptions() + netOptions() + cutOptions() + own, check};
}

}  // namespace kerf
