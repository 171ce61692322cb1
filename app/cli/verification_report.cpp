#include "app/cli/verification_report.h"

#include <set>

#include "app/options/net_options.h"
#include "engine/base/real_number.h"
#include "engine/base/text.h"
#include "engine/runtime/npy.h"

namespace kerf {
namespace {

/// A folder of tensors, or of such folders.
std::vector<NamedTensors> samplesIn(const Path& folder) {
    std::set<Path> folders;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        if (entry.is_directory(ignored)) folders.insert(entry.path());
        if (lowercase(entry.path().extension().string()) == ".npy") return {readTensorFolder(folder)};
    }
    if (folders.empty()) folders.insert(folder);
    std::vector<NamedTensors> samples;
    for (const Path& path : folders) samples.push_back(readTensorFolder(path));
    return samples;
}

}  // namespace

Options comparisonOptions() {
    return {{"--tolerance", "SHARE", "How far an element may be off, as a share of its magnitude"},
            {"--strict", "", "Fail unless the runs verify everything"}};
}

Options verifyOptions() {
    return Options{{"--no-verify", "", "Do not run the net before and after"},
                   {"--inputs", "DIR", "Verify on this folder of .npy files, or on each of its folders"},
                   {"--threads", "N", "CPU threads (default: one for each core)"}} +
           comparisonOptions();
}

VerifyOptions verifyOptionsFrom(const Arguments& arguments) {
    if (arguments.has("no-verify")) {
        if (arguments.has("strict")) throw UsageError("give --strict or --no-verify, not both");
        arguments.refuse({"tolerance"}, "with --no-verify");
    }
    if (arguments.has("inputs")) arguments.refuse({"max-batch", "max-seq"}, "with --inputs, which give the sizes");
    VerifyOptions options{.shapes = shapeHintsFrom(arguments),
                          .tolerance = toleranceFrom(arguments),
                          .run = runOptionsFrom(arguments),
                          .bounds = boundsFrom(arguments),
                          .isOn = !arguments.has("no-verify")};
    if (arguments.has("inputs")) options.samples = samplesIn(arguments.text("inputs"));
    return options;
}

Model loadFedModel(const Arguments& arguments, const VerifyOptions& options) {
    Model model = loadModelFrom(arguments);
    requireShapesOfInputs(arguments, model);
    for (const NamedTensors& sample : options.samples) {
        shapeHintsFrom(arguments, sample);
        const Model fed = withFedWeightsAsInputs(model, sample);
        if (model.dialect->traits().hasInitNet) model = fed;
        require(fed.graph == model.graph, "--inputs has no effect on \"{}\", which is a weight and not an input",
                fed.graph == model.graph ? "" : fed.graph->values[fed.graph->inputs.back()].source);
    }
    return model;
}

double toleranceFrom(const Arguments& arguments) {
    if (!arguments.has("tolerance")) return 0;
    const double value = parseReal(arguments.text("tolerance")).value_or(0);
    if (value > 0) return value;
    throw UsageError(fmt::format("--tolerance is a number above 0, not \"{}\"", arguments.text("tolerance")));
}

std::optional<std::string> strictFailure(const Arguments& arguments, const Verdict& verdict) {
    if (!arguments.has("strict") || verdict.outcome == Verdict::Outcome::Passed ||
        verdict.outcome == Verdict::Outcome::Failed)
        return std::nullopt;
    return fmt::format("--strict was given, and {} is not verified: {}",
                       verdict.outcome == Verdict::Outcome::Partial ? "a part of the result" : "the result",
                       verdict.reason);
}

Path saveResult(const Arguments& arguments, const Model& source, const Model& result, const Verdict& verdict) {
    if (const std::optional<std::string> failure = strictFailure(arguments, verdict))
        fail("{}. Nothing is saved", *failure);
    if (verdict.outcome != Verdict::Outcome::Passed)
        requireSourceKept(source, netPathFor(result, arguments.text("output")), verdict.reason);
    return saveModel(result, arguments.text("output"), arguments.progress());
}

Json toJson(const Verdict& verdict) {
    return {{"outcome", toString(verdict.outcome)},
            {"runs", verdict.runs},
            {"largest_error", verdict.largestError},
            {"reason", verdict.reason}};
}

}  // namespace kerf
