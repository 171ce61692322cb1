#include "app/options/net_options.h"

#include "engine/api/model_io.h"
#include "engine/runtime/npy.h"

namespace kerf {

Options modelOption() { return {{"model", "MODEL", "A net's file, or a folder that holds one net", true}}; }

Options netOptions() {
    return {{"--init", "FILE", "Caffe2's init net or checkpoint, where it is not beside the net"},
            {"--shapes", "HINTS", "Input shapes, as in 'data,1,3,224,224#ids,64,int64', or a TensorBoundShapes file"},
            {"--max-batch", "N", "Upper bound on the batch"},
            {"--max-seq", "N", "Upper bound on a sequence, or on the ids of one example"}};
}

Options runOptions() {
    return {{"--device", "NAME", "cpu, dnnl (default), cuda[:N] or opencl[:N]"},
            {"--threads", "N", "CPU threads (default: one for each core)"},
            {"--precision", "NAME", "fp32 (default), tf32, bf16 or fp16"},
            {"--inputs", "DIR", "A folder of .npy files (default: valid random inputs)"}};
}

Model loadModelFrom(const Arguments& arguments, const std::string& net, const std::string& init) {
    Model model = loadModel(arguments.text(net), {arguments.text(init), arguments.progress()});
    printWarnings(model.warnings);
    return model;
}

NamedTensors givenInputsFrom(const Arguments& arguments) {
    return arguments.has("inputs") ? readTensorFolder(arguments.text("inputs")) : NamedTensors();
}

GivenShapes givenShapesFrom(const Arguments& arguments) {
    const std::string text = arguments.text("shapes");
    std::error_code tooLongForAPath;
    if (std::filesystem::is_regular_file(text, tooLongForAPath)) return GivenShapes::load(text);
    return {withContext("--shapes", [&] { return parseShapeHints(text); })};
}

BoundShapeSpec boundsFrom(const Arguments& arguments) {
    return {arguments.number("max-batch"), arguments.number("max-seq")};
}

RunOptions runOptionsFrom(const Arguments& arguments) {
    return {.threads = std::min(arguments.count("threads"), 1024),
            .precision = Precision(arguments.choice("precision", {"fp32", "tf32", "bf16", "fp16"}))};
}

}  // namespace kerf
