#include "app/options/net_options.h"

#include "engine/base/text.h"
#include "engine/formats/caffe2/annotations.h"
#include "engine/formats/npy.h"
#include "engine/runtime/sample_inputs.h"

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

Model loadModelFrom(const Arguments& arguments) {
    Model model = loadModel(arguments.text("model"), {.init = arguments.text("init")});
    for (const std::string& warning : model.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
    return model;
}

NamedTensors givenInputsFrom(const Arguments& arguments) {
    return arguments.has("inputs") ? readTensorFolder(arguments.text("inputs")) : NamedTensors();
}

ShapeHints shapeHintsFrom(const Arguments& arguments, const NamedTensors& givenInputs) {
    ShapeHints hints = hintsFrom(givenInputs);
    const std::string shapes = arguments.text("shapes");
    std::error_code tooLongForAPath;
    hints.merge(std::filesystem::is_regular_file(shapes, tooLongForAPath)
                    ? caffe2::loadBoundShapes(shapes)
                    : withContext("--shapes", [&] { return parseShapeHints(shapes); }));
    return hints;
}

BoundShapeSpec boundsFrom(const Arguments& arguments, BoundShapeSpec spec) {
    return {arguments.number("max-batch", spec.maxBatchSize), arguments.number("max-seq", spec.maxSeqSize)};
}

RunOptions runOptionsFrom(const Arguments& arguments) {
    const std::string name = lowercase(arguments.text("precision", "fp32"));
    const int threads = int(std::min<int64_t>(arguments.number("threads"), 1024));
    for (const Precision precision : {Precision::Fp32, Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
        if (name == toString(precision)) return {.threads = threads, .precision = precision};
    }
    throw UsageError(fmt::format("--precision is fp32, tf32, bf16 or fp16, not \"{}\"", name));
}

}  // namespace kerf
