#include <set>

#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/parallel.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

bool hasPass(const OptimizeOptions& options, std::string_view name) {
    return std::ranges::count(options.passes, name, &Pass::name) > 0;
}

OptimizeOptions optimizeOptionsFrom(const Arguments& arguments, const VerifyOptions& verification) {
    const auto namesIn = [&](const std::string& option) {
        std::set<std::string_view> names;
        try {
            for (const std::string& name : splitList(arguments.text(option), ',')) names.insert(passNamed(name).name);
        } catch (const Error& error) {
            throw UsageError(fmt::format("--{}: {}", option, error.what()));
        }
        return names;
    };
    const std::set<std::string_view> only = namesIn("passes");
    const std::set<std::string_view> skipped = namesIn("skip");
    OptimizeOptions options{.passes = {}, .shapes = verification.shapes};
    if (!verification.samples.empty()) options.shapes.merge(hintsFrom(verification.samples[0]));
    for (const Pass& pass : allPasses()) {
        const bool isRequested = pass.stage == Pass::Stage::Requested;
        const bool isNamed = only.contains(pass.name) || (isRequested && arguments.has(std::string(pass.name)));
        const bool isOn = isNamed || (!isRequested && !arguments.has("passes"));
        if (skipped.contains(pass.name) && (isNamed || !isOn))
            throw UsageError(fmt::format("--skip {}: {}", pass.name,
                                         isNamed ? "the pass is also asked for" : "the pass would not run anyway"));
        if (isOn && !skipped.contains(pass.name)) options.passes.push_back(pass);
    }
    if (hasPass(options, "fix-shapes") && options.shapes.empty())
        throw UsageError("--fix-shapes needs --shapes or --inputs");
    if (!hasPass(options, "fold-constants") && !hasPass(options, "fold-scales") &&
        !hasPass(options, "fuse-normalizations"))
        arguments.refuse({"max-growth"}, "without a pass that folds constants");
    if (arguments.has("max-growth")) options.maxGrowth = arguments.number("max-growth");
    return options;
}

Json toJson(const NetTotals& totals) {
    return {{"ops", totals.ops},
            {"flops", totals.flops.value},
            {"bytes", totals.bytes.value},
            {"weight_bytes", totals.weightBytes},
            {"exact", totals.flops.isExact() && totals.bytes.isExact()},
            {"assumed_sizes", totals.assumedSizes}};
}

Json toJson(const Rewrite& rewrite) {
    return {{"pass", rewrite.pass},
            {"summary", rewrite.summary},
            {"sources", std::vector<int>(rewrite.sources.begin(), rewrite.sources.end())}};
}

Json toJson(const VerifiedOptimization& result) {
    const auto& [optimization, verification, options] = result;
    Json json{{"rewrites", Json::array()},
              {"origins", Json::array()},
              {"notes", optimization.notes},
              {"verification", toJson(verification)}};
    for (const Rewrite& rewrite : optimization.rewrites) json["rewrites"].push_back(toJson(rewrite));
    for (const std::vector<NodeId>& sources : optimization.origins)
        json["origins"].push_back(std::vector<int>(sources.begin(), sources.end()));
    json["verification"]["unverified"] = verification.unverified;
    Json& rejected = json["verification"]["rejected"] = Json::array();
    for (const auto& [rewrite, mismatch] : verification.rejected) {
        rejected.push_back(toJson(rewrite));
        rejected.back()["mismatch"] = mismatch;
    }
    return json;
}

void printTotals(const NetTotals& before, const NetTotals& after) {
    printTable("lrr",
               {{"", "Before", "After"},
                {"Ops", std::to_string(before.ops), std::to_string(after.ops)},
                {"FLOPs", formatEstimate(before.flops, formatCount), formatEstimate(after.flops, formatCount)},
                {"Bytes moved", formatEstimate(before.bytes, formatBytes), formatEstimate(after.bytes, formatBytes)},
                {"Weights", formatBytes(double(before.weightBytes)), formatBytes(double(after.weightBytes))}});
    printAssumedSizes(before.assumedSizes);
}

void printReport(const VerifiedOptimization& result, const Path& saved, const Arguments& arguments) {
    const bool listsRewrites = arguments.has("rewrites");
    const auto& [optimization, verification, options] = result;
    std::vector<std::vector<std::string>> rows{{"Pass", listsRewrites ? "Rewrite" : "Rewrites"}};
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

int optimizeNet(const Arguments& arguments) {
    const VerifyOptions verification = verifyOptionsFrom(arguments);
    const OptimizeOptions options = optimizeOptionsFrom(arguments, verification);
    const ThreadLimit threads(verification.run.threads);
    Stopwatch watch;
    Json timings;
    const Model model = loadFedModel(arguments, verification);
    timings["load"] = watch.lap().count();
    const VerifiedOptimization result = optimizeVerified(model, options, verification, arguments.progress());
    timings["optimize"] = watch.lap().count();
    // The passes take an input's rank from the samples only where the file has none.
    const auto isTyped = [&](ValueId input) { return model.graph->values[input].declared.has_value(); };
    if (!verification.isOn && !hasPass(options, "fix-shapes") && model.dialect->traits().declaresTypes &&
        std::ranges::all_of(model.graph->inputs, isTyped))
        arguments.refuse({"inputs"}, "with --no-verify, unless --fix-shapes is given");

    const auto totalsUnder = [&](const Model& net) {
        // A hint may name an input that has become a weight, or is gone.
        ShapeHints hints = options.shapes;
        std::erase_if(hints, [&](const auto& hint) { return net.graph->findValue(hint.first) == noValue; });
        return totalsOf(*inferShapes(net.graph, hints, verification.bounds, arguments.progress()));
    };
    const NetTotals before = totalsUnder(model);
    const NetTotals after = totalsUnder(result.optimization.model);
    watch.lap();
    const Path saved = saveResult(arguments, model, result.optimization.model, result.verification);
    timings["save"] = watch.lap().count();

    if (!arguments.has("json")) {
        printTotals(before, after);
        printReport(result, saved, arguments);
        return 0;
    }
    Json json = toJson(result);
    json.update(
        {{"output", saved.string()}, {"before", toJson(before)}, {"after", toJson(after)}, {"timings_ms", timings}});
    printJson(json);
    return 0;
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
                         {"--rewrites", "", "List every rewrite"}};
    return {"optimize", "Simplify a net, and check that it gives the same answers",
            modelOption() + own + requested + verifyOptions() + netOptions(), optimizeNet};
}

}  // namespace kerf
