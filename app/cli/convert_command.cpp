#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/parallel.h"
#include "engine/base/text.h"
#include "engine/transform/converter.h"

namespace kerf {
namespace {

int saveInOwnFormat(const Arguments& arguments, const Model& model) {
    arguments.refuse({"shapes", "max-batch", "max-seq", "inputs", "tolerance"},
                     "where the net keeps its format, since it is saved as it is");
    const Path saved = saveModel(model, arguments.text("output"), arguments.progress());
    arguments.has("json") ? printJson({{"output", saved.string()}})
                          : fmt::print("Saved as {}\n", printable(saved.string()));
    return 0;
}

int convertNet(const Arguments& arguments) {
    const VerifyOptions options = verifyOptionsFrom(arguments);
    const ThreadLimit threads(options.run.threads);
    const Path output = arguments.text("output");
    const Model model = loadFedModel(arguments, options);
    const Dialect* target = conversionTargetOf(model, output);
    if (!target) return saveInOwnFormat(arguments, model);
    if (!options.isOn) arguments.refuse({"max-batch", "max-seq"}, "with --no-verify");

    const NamedTensors sample = options.samples.empty() ? NamedTensors() : options.samples[0];
    // Samples give shapes only where the net has none, so that they do not fix its batch.
    const auto isTyped = [&](ValueId input) { return model.graph->values[input].declared.has_value(); };
    ShapeHints shapes = options.shapes;
    if (!std::ranges::all_of(model.graph->inputs, isTyped)) shapes.merge(hintsFrom(sample));
    const Conversion conversion = target->find<Converter>()->convert(model, shapes, arguments.progress());
    const Verification verification = verifyNets(model, conversion.model, options, arguments.progress());
    require(verification.outcome != Verification::Outcome::Failed, "nothing is written, since in {} {}", target->name(),
            verification.reason);
    const Path saved = saveResult(arguments, model, conversion.model, verification);
    if (arguments.has("json")) {
        printJson({{"output", saved.string()}, {"notes", conversion.notes}, {"verification", toJson(verification)}});
        return 0;
    }
    for (const std::string& note : conversion.notes) fmt::print("{}\n", printable(note));
    fmt::print("Saved as {}\n{}\n", printable(saved.string()), printable(toString(verification)));
    return 0;
}

}  // namespace

Command convertCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true}};
    return {"convert", "Save a net in another form, or turn a Caffe2 net into ONNX",
            modelOption() + own + verifyOptions() + netOptions(), convertNet};
}

}  // namespace kerf
