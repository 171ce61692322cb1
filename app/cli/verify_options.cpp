#include "app/cli/verify_options.h"

#include "engine/base/real_number.h"

namespace kerf {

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
    VerifyOptions options{.shapes = givenShapesFrom(arguments).hints,
                          .tolerance = toleranceFrom(arguments),
                          .run = runOptionsFrom(arguments),
                          .bounds = boundsFrom(arguments),
                          .isOn = !arguments.has("no-verify")};
    if (arguments.has("inputs")) options.samples = readSamples(arguments.text("inputs"));
    return options;
}

double toleranceFrom(const Arguments& arguments) {
    if (!arguments.has("tolerance")) return 0;
    const double value = parseReal(arguments.text("tolerance")).value_or(0);
    if (value > 0) return value;
    throw UsageError(fmt::format("--tolerance is a number above 0, not \"{}\"", arguments.text("tolerance")));
}

}  // namespace kerf
