#include <set>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/verify_options.h"
#include "engine/api/optimize.h"
#include "engine/api/save.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"

namespace kerf {
namespace {

bool hasPass(const OptimizeOptions& options, std::string_view name) {
    return std::ranges::count(options.passes, name, &Pass::name) > 0;
}

OptimizeOptions optimizeOptionsFrom(const Arguments& arguments, const VerifyOptions& verification) {
    const auto namesIn = [&](const std::string& option) {
        std::set<std::string_view> names;
        try {
            for (const std::string& name : arguments.list(option)) names.insert(passNamed(name).name);
        } catch (const Error& error) {
            throw UsageError(fmt::format("--{}: {}", option, error.what()));
        }
        return names;
    };
    const std::set<std::string_view> only = namesIn("passes");
    const std::set<std::string_view> skipped = namesIn("skip");
    const std::vector<std::string> leftOut = arguments.list("leave-out", ';');
    OptimizeOptions options{.passes = {}, .leftOut = {leftOut.begin(), leftOut.end()}};
    for (const Pass& pass : allPasses()) {
        const bool isRequested = pass.stage == Pass::Stage::Requested;
        const bool isNamed = only.contains(pass.name) || (isRequested && arguments.has(std::string(pass.name)));
        const bool isOn = isNamed || (!isRequested && !arguments.has("passes"));
        if (skipped.contains(pass.name) && (isNamed || !isOn))
            throw UsageError(fmt::format("--skip {}: {}", pass.name,
                                         isNamed ? "the pass is also asked for" : "the pass would not run anyway"));
        if (isOn && !skipped.contains(pass.name)) options.passes.push_back(pass);
    }
    if (hasPass(options, "fix-shapes") && verification.shapes.empty() && verification.samples.empty())
        throw UsageError("--fix-shapes needs --shapes or --inputs");
    if (!hasPass(options, "fold-constants") && !hasPass(options, "fold-scales") &&
        !hasPass(options, "fuse-normalizations"))
        arguments.refuse({"max-growth"}, "without a pass that folds constants");
    if (arguments.has("max-growth")) options.maxGrowth = arguments.number("max-growth");
    return options;
}

void printTotals(const NetTotals& before, const NetTotals& after, const std::optional<LatencyChange>& latency) {
    Rows rows{{"", "Before", "After"},
              {"Ops", std::to_string(before.ops), std::to_string(after.ops)},
              {"FLOPs", formatEstimate(before.flops, formatCount), formatEstimate(after.flops, formatCount)},
              {"Bytes moved", formatEstimate(before.bytes, formatBytes), formatEstimate(after.bytes, formatBytes)},
              {"Weights", formatBytes(double(before.weightBytes)), formatBytes(double(after.weightBytes))}};
    if (latency) {
        rows.push_back({"ms on " + latency->device, fmt::format("{:.4f}", latency->before.count()),
                        fmt::format("{:.4f}", latency->after.count())});
    }
    printTable("lrr", rows);
    printAssumedSizes(before.assumedSizes);
}

void printReport(const VerifiedOptimization& result, const Path& saved, const Arguments& arguments) {
    const bool listsRewrites = arguments.has("rewrites");
    const auto& [optimization, verification, options] = result;
    Rows rows{{"Pass", listsRewrites ? "Rewrite" : "Rewrites"}};
    for (const Pass& pass : listsRewrites ? std::span<const Pass>() : allPasses()) {
        const int64_t count = std::ranges::count(optimization.rewrites, pass.name, &Rewrite::pass);
        if (count > 0) rows.push_back({std::string(pass.name), std::to_string(count)});
    }
    for (const Rewrite& rewrite : listsRewrites ? optimization.rewrites : std::span<const Rewrite>())
        rows.push_back({rewrite.pass, rewrite.summary});
    fmt::print("\n");
    optimization.rewrites.empty() ? fmt::print("Nothing to rewrite\n") : printTable(listsRewrites ? "ll" : "lr", rows);
    fmt::print("\n");
    for (const std::string& note : optimization.notes) fmt::print("{}\n", printable(note));
    for (const auto& [rewrite, mismatch] : verification.rejected)
        fmt::print("Left out a rewrite of {}: {}. With it, {}\n", rewrite.pass, printable(rewrite.summary),
                   printable(mismatch));
    fmt::print("Saved as {}\n{}\n", printable(saved.string()), printable(toString(verification)));
    if (verification.unverified.empty()) return;
    if (verification.outcome == Verification::Outcome::NotRun) {
        const bool mayHelp = !arguments.has("no-verify") && !arguments.has("inputs");
        return fmt::print("No rewrite is verified (--rewrites lists them){}\n",
                          mayHelp ? ". --shapes or --inputs may give runs that tell more" : "");
    }
    fmt::print("These rewrites are not verified:\n");
    for (const size_t index : verification.unverified)
        fmt::print("  {}\n", printable(optimization.rewrites[index].summary));
}

int optimizeFile(const Arguments& arguments) {
    const VerifyOptions checks = verifyOptionsFrom(arguments);
    const OptimizeOptions options = optimizeOptionsFrom(arguments, checks);
    const Progress& progress = arguments.progress();
    Stopwatch watch;
    const Model model = withSamplesFed(loadModelFrom(arguments), givenShapesFrom(arguments), checks.samples);
    const Milliseconds loading = watch.lap();
    const OptimizeResult result = optimizeNet(model, options, checks, progress);
    // The passes take an input's rank from the samples only where the file has none.
    if (!checks.isOn && !hasPass(options, "fix-shapes") && !arguments.has("time") &&
        model.dialect->traits().declaresTypes && declaresInputTypes(*model.graph))
        arguments.refuse({"inputs"}, "with --no-verify, unless --fix-shapes is given");
    std::optional<LatencyChange> latency;
    if (arguments.has("time")) {
        const RunSettings settings{.options = checks.run,
                                   .inputs = checks.samples.empty() ? NamedTensors() : checks.samples[0]};
        latency = timeOptimization(result.optimization, checks.shapes, checks.bounds, settings, progress);
    }
    watch.lap();
    const Path saved = saveVerified(model, result.optimization.model, result.verification, arguments.text("output"),
                                    arguments.has("strict"), progress);
    const Milliseconds saving = watch.lap();

    const auto json = [&] {
        Json report = toJson(result);
        report["output"] = saved.string();
        report["timings_ms"].update({{"load", loading.count()}, {"save", saving.count()}});
        if (latency) report["latency"] = toJson(*latency);
        return report;
    };
    return printResult(arguments, json, [&] {
        printTotals(result.before, result.after, latency);
        printReport(result, saved, arguments);
    });
}

}  // namespace

Command optimizeCommand() {
    std::string names;
    Options requested;
    for (const Pass& pass : allPasses()) {
        if (pass.stage == Pass::Stage::Requested) {
            requested.push_back({fmt::format("--{}", pass.name), "", std::string(pass.summary)});
        } else {
            names += fmt::format("{}{}", names.empty() ? "" : ", ", pass.name);
        }
    }
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true},
                         {"--passes", "NAMES", "Run only these, separated by commas: " + names},
                         {"--skip", "NAMES", "Run all but these passes"},
                         {"--max-growth", "N", "Bytes by which folding one constant may grow the file"},
                         {"--rewrites", "", "List every rewrite"},
                         {"--leave-out", "KEYS", "Do not make these rewrites: their keys in --json, separated by ;"},
                         {"--time", "", "Also time the net before and after, on the default device"}};
    return {"optimize", "Simplify a net, and check that it gives the same answers",
            modelOption() + own + requested + verifyOptions() + netOptions(), optimizeFile};
}

}  // namespace kerf
