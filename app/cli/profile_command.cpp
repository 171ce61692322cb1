#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/profile_report.h"
#include "app/options/cut_options.h"
#include "engine/api/profile_io.h"
#include "engine/api/save.h"

namespace kerf {
namespace {

ProfileRun profileFrom(const Arguments& arguments, Breakdown breakdown) {
    if (breakdown == Breakdown::Group && !hasCutOptions(arguments))
        throw UsageError("--by group needs a plan, or cut options such as --target");
    if (arguments.has("from")) {
        constexpr std::string_view reason = "with --from, which runs nothing";
        arguments.refuseAll(runOptions(), reason);
        arguments.refuse({"runs", "sweep", "peaks"}, reason);
        if (breakdown != Breakdown::Group)
            arguments.refuse({"target", "config", "block", "block-pos", "min-ops", "broadcast", "max-batch", "max-seq"},
                             reason);
    }
    const auto [snapshot, settings] = openToRun(arguments);
    return arguments.has("from") ? importProfile(snapshot, arguments.text("from"), arguments.progress())
                                 : measureProfile(snapshot, settings, arguments.count("runs"), arguments.progress());
}

int profile(const Arguments& arguments) {
    const auto breakdown = Breakdown(arguments.choice("by", {"op", "type", "module", "group", "kernel", "nested"}));
    const bool sweepsBatch = arguments.choice("sweep", {"batch", "threads"}) == 0;
    const Progress& progress = arguments.progress();
    ProfileReport report{.run = profileFrom(arguments, breakdown), .breakdown = breakdown};
    const ProfileRun& run = report.run;
    printNotes(run.notes);
    // Read before saving, since it may be the file that is about to be replaced.
    if (arguments.has("against")) report.baseline = importProfile(run.snapshot, arguments.text("against"), progress);
    std::vector<Path> saved;
    if (arguments.has("output")) {
        requireApartFromNet(run.snapshot->model, saved.emplace_back(arguments.text("output")));
        saveProfile(run.profile, saved[0]);
    }
    if (arguments.has("memory")) report.memory = liveMemoryOf(run);
    if (arguments.has("critical-path")) report.criticalPath = criticalPathOf(run);
    if (arguments.has("peaks")) report.peaks = measurePeaks(run, progress);
    if (arguments.has("sweep") && sweepsBatch) report.batchSweep = sweepBatch(run, progress);
    if (arguments.has("sweep") && !sweepsBatch) report.threadSweep = sweepThreads(run, progress);
    const auto printText = [&] {
        printProfile(report);
        printSaved(saved);
    };
    return printResult(arguments, [&] { return toJson(report); }, printText);
}

}  // namespace

Command profileCommand() {
    const Options own = {
        {"--runs", "N", "Timed runs (default: until the median is stable)"},
        {"-o,--output", "FILE", "Save it: F.kprofile to open again, F.csv, or F.trace.json for Perfetto"},
        {"--from", "FILE", "Run nothing, and show a profile of " + profileSources()},
        {"--against", "FILE", "Compare with another profile, row by row"},
        {"--by", "WHAT", "A row for each op (default), type, module, group, kernel or nested op"},
        {"--memory", "", "Also give the peak of the tensors that are alive at once"},
        {"--critical-path", "", "Also give the slowest chain of dependent ops"},
        {"--peaks", "", "Also measure each device's peak FLOPs and bandwidth, for a roofline"},
        {"--sweep", "WHAT", "Also time the net at each larger batch, or each number of threads"}};
    return {"profile", "Time a net, and each of its ops",
            plannedModelOption() + runOptions() + netOptions() + cutOptions() + own, profile};
}

}  // namespace kerf
