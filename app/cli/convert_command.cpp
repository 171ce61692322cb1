#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/net_options.h"

namespace kerf {

Command convertCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true}};
    return {"convert", "Save a net in another form", modelOption() + own + netOptions(),
            [](const Arguments& arguments) {
                saveModel(loadModelFrom(arguments), arguments.text("output"));
                if (arguments.has("json")) printJson({{"output", arguments.text("output")}});
                return 0;
            }};
}

}  // namespace kerf
