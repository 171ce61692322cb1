#include "app/cli/verification_report.h"

#include <set>

#include "app/options/net_options.h"
#include "engine/base/real_number.h"
#include "engine/base/text.h"
#include "engine/formats/npy.h"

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

Options verifyOptions() {
    return {{"--no-verify", "", "Do not run the net before and after"},
            {"--inputs", "DIR", "Verify on this folder of .npy files, or on each of its folders"},
            {"--tolerance", "SHARE", "How far an element may be off, as a share of its tensor's largest"},
            {"--threads", "N", "CPU threads (default: one for each core)"}};
}

VerifyOptions verifyOptionsFrom(const Arguments& arguments) {
    return {arguments.has("inputs") ? samplesIn(arguments.text("inputs")) : std::vector<NamedTensors>(),
            shapeHintsFrom(arguments), toleranceFrom(arguments), runOptionsFrom(arguments)};
}

Model loadFedModel(const Arguments& arguments, const VerifyOptions& options) {
    Model model = loadModelFrom(arguments);
    if (options.samples.empty() || model.format != Format::Caffe2) return model;
    return withFedWeightsAsInputs(std::move(model), options.samples[0]);
}

double toleranceFrom(const Arguments& arguments) {
    if (!arguments.has("tolerance")) return 0;
    const double value = parseReal(arguments.text("tolerance")).value_or(0);
    if (value > 0) return value;
    throw UsageError(fmt::format("--tolerance is a number above 0, not \"{}\"", arguments.text("tolerance")));
}

Json toJson(const Verification& verification) {
    return {{"outcome", toString(verification.outcome)},
            {"runs", verification.runs},
            {"largest_error", verification.largestError},
            {"reason", verification.reason}};
}

}  // namespace kerf
