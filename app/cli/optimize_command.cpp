#include <set>

#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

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
        const bool isOn = only.contains(pass.name) ||
                          (isRequested ? arguments.has(std::string(pass.name)) : !arguments.has("passes"));
        if (isOn && !skipped.contains(pass.name)) options.passes.push_back(pass);
    }
    if (arguments.has("fix-shapes") && options.shapes.empty())
        throw UsageError("--fix-shapes needs --shapes or --inputs");
    if (arguments.has("max-growth")) options.mostGrowth = arguments.number("max-growth");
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

void printReport(const VerifiedOptimization& result, bool listsRewrites) {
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
    fmt::print("{}\n", printable(toString(verification)));
    if (verification.unverified.empty()) return;
    if (verification.outcome == Verification::Outcome::NotRun)
        return fmt::print(
            "No rewrite is verified (--rewrites lists them). --shapes or --inputs may get the net to run\n");
    fmt::print("These rewrites are not verified:\n");
    for (const size_t index : verification.unverified)
        fmt::print("  {}\n", printable(optimization.rewrites[index].summary));
}

int optimizeNet(const Arguments& arguments) {
    const VerifyOptions verification = verifyOptionsFrom(arguments);
    const OptimizeOptions options = optimizeOptionsFrom(arguments, verification);
    Stopwatch watch;
    Json timings;
    const Model model = loadFedModel(arguments, verification);
    timings["load"] = watch.lap().count();
    const VerifiedOptimization result = arguments.has("no-verify")
                                            ? VerifiedOptimization{optimize(model, options, arguments.progress()),
                                                                   {.reason = "--no-verify was given"},
                                                                   options}
                                            : optimizeVerified(model, options, verification, arguments.progress());
    timings["optimize"] = watch.lap().count();
    const auto totalsUnder = [&](const Model& net, const ShapeHints& hints) {
        return totalsOf(*inferShapes(net.graph, hints, {}, arguments.progress()));
    };
    const NetTotals before = totalsUnder(model, options.shapes);
    watch.lap();
    saveModel(result.optimization.model, arguments.text("output"), arguments.progress());
    timings["save"] = watch.lap().count();

    // A hint may name an input that has become a weight.
    const NetTotals after =
        totalsUnder(result.optimization.model, arguments.has("freeze-initializers") ? ShapeHints() : options.shapes);
    if (!arguments.has("json")) {
        printTotals(before, after);
        printReport(result, arguments.has("rewrites"));
        return 0;
    }
    Json json = toJson(result);
    json.update({{"output", arguments.text("output")},
                 {"before", toJson(before)},
                 {"after", toJson(after)},
                 {"timings_ms", timings}});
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
