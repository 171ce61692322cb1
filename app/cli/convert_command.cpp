#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/transform/convert.h"

namespace kerf {
namespace {

int convertNet(const Arguments& arguments) {
    const VerifyOptions options = verifyOptionsFrom(arguments);
    const Path output = arguments.text("output");
    Model model = loadFedModel(arguments, options);
    Json json{{"output", output.string()}};
    if (model.format == Format::Caffe2 && lowercase(output.extension().string()) == ".onnx") {
        const NamedTensors sample = options.samples.empty() ? NamedTensors() : options.samples[0];
        // Samples give shapes only where the net has none, so that they do not fix its batch.
        const auto isTyped = [&](ValueId input) { return model.graph->values[input].declared.has_value(); };
        const bool needsShapes = !std::ranges::all_of(model.graph->inputs, isTyped);
        const Conversion conversion = convertToOnnx(
            model, needsShapes ? shapeHintsFrom(arguments, sample) : options.shapes, arguments.progress());
        const Verification verification = arguments.has("no-verify")
                                              ? Verification{.reason = "--no-verify was given"}
                                              : verifyNets(model, conversion.model, options, arguments.progress());
        require(verification.outcome != Verification::Outcome::Failed, "nothing is written, since in ONNX {}",
                verification.reason);
        model = conversion.model;
        json.update({{"notes", conversion.notes}, {"verification", toJson(verification)}});
        if (!arguments.has("json")) {
            for (const std::string& note : conversion.notes) fmt::print("{}\n", printable(note));
            fmt::print("{}\n", printable(toString(verification)));
        }
    }
    saveModel(model, output, arguments.progress());
    if (arguments.has("json")) printJson(json);
    return 0;
}

}  // namespace

Command convertCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true}};
    return {"convert", "Save a net in another form, or turn a Caffe2 net into ONNX",
            modelOption() + own + verifyOptions() + netOptions(), convertNet};
}

}  // namespace kerf
