#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/verify_options.h"
#include "engine/api/convert.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

void printConversion(const ConvertResult& result) {
    for (const std::string& note : result.notes) fmt::print("{}\n", printable(note));
    fmt::print("Saved as {}\n", printable(result.saved.string()));
    if (result.verification) fmt::print("{}\n", printable(toString(*result.verification)));
}

int convert(const Arguments& arguments) {
    const ConvertRequest request{arguments.text("output"), verifyOptionsFrom(arguments), arguments.has("strict")};
    const Model model = withSamplesFed(loadModelFrom(arguments), givenShapesFrom(arguments), request.checks.samples);
    if (!conversionTargetOf(model, request.output)) {
        arguments.refuse({"shapes", "max-batch", "max-seq", "inputs", "tolerance"},
                         "where the net keeps its format, since it is saved as it is");
    }
    if (!request.checks.isOn) arguments.refuse({"max-batch", "max-seq"}, "with --no-verify");
    const ConvertResult result = convertNet(model, request, arguments.progress());
    return printResult(arguments, [&] { return toJson(result); }, [&] { printConversion(result); });
}

}  // namespace

Command convertCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true}};
    return {"convert", "Save a net in another form, or turn a Caffe2 net into ONNX",
            modelOption() + own + verifyOptions() + netOptions(), convert};
}

}  // namespace kerf
