#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/conversion/net_converter.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/transform/converter.h"
#include "engine/transform/optimize.h"
#include "engine/transform/rewrite/rewrite_rules.h"

namespace kerf {
namespace {

/// The type of each input. With `keepsBatch`, the batch of an example shape is a symbol.
ShapeHints inputTypesOf(const Model& model, const ShapeHints& hints, bool keepsBatch) {
    const Graph& graph = *model.graph;
    const ShapesPtr examples = inferShapes(model.graph, hints);
    // Bounds make inference say which dims of an example are the batch.
    const ShapesPtr scaled =
        keepsBatch ? inferShapes(model.graph, hints, {.maxBatchSize = 1024, .maxSeqSize = 1024}) : examples;
    const auto hasRows = [&](ValueId input) { return examples->type(input) && examples->type(input)->rank() > 1; };
    const bool hasBatch = std::ranges::any_of(graph.inputs, hasRows);
    const Readers readers(graph);
    ShapeHints types;
    for (const ValueId input : graph.inputs) {
        const std::string& name = graph.values[input].source;
        if (!examples->type(input) && readers.of(input).empty() && !readers.isOutput(input)) continue;
        require(examples->type(input) != nullptr,
                "nothing gives the shape of \"{}\", which ONNX needs; give it with --shapes", name);
        TensorType& type = types[name] = *examples->type(input);
        for (int axis = 0; axis < type.rank(); ++axis) {
            Dim& dim = type.shape[axis];
            const TensorType* other = hasBatch && !graph.values[input].weight ? scaled->type(input) : nullptr;
            const DimType role =
                other && other->rank() == type.rank() ? scaled->dimType(other->shape[axis]) : DimType::Constant;
            if (dim.isConstant() && role == DimType::Batch) {
                dim = Dim::symbol("batch");
            } else if (role == DimType::BatchOfFeatureMaxDefault ||
                       std::ranges::any_of(dim.symbols(), Symbols::isFresh)) {
                dim = Dim::symbol(fmt::format("{}_dim{}", name, axis));
            }
        }
    }
    return types;
}

/// Canonical ops are finer than ONNX's, and these put them together again. They fold no weights.
Model tidied(const Model& model, const Progress& progress) {
    OptimizeOptions options{.passes = {}};
    for (const char* name :
         {"remove-dead-code", "remove-no-ops", "fuse-normalizations", "fuse-gemm", "merge-transposes", "merge-reshapes",
          "merge-reductions", "merge-concats", "merge-duplicates", "merge-slices"})
        options.passes.push_back(passNamed(name));
    return optimize(model, options, progress).model;
}

Conversion convertWith(const Model& model, const ShapeHints& inputs, const Progress& progress) {
    const Graph& net = *model.graph;
    Program program;
    Builder builder(program, Builder::Mode::Inferring);
    OnnxBlock::Context context{builder, Names(std::make_shared<const Graph>())};
    OnnxBlock block(context, nullptr, net.name);
    Conversion conversion;

    NetConverter::Blobs blobs;
    for (const ValueId input : net.inputs) {
        const Value& value = net.values[input];
        if (!inputs.contains(value.source)) continue;
        blobs[value.source] = block.addInput(inputs.at(value.source), context.names.fresh(value.source));
        block.graph().values.back().weight = value.weight;
    }
    std::vector<std::string> outputNames;
    for (const ValueId output : net.outputs) {
        const std::string& name = net.values[output].source;
        if (outputNames.emplace_back(context.names.fresh(name)) == name) continue;
        conversion.notes.push_back(
            fmt::format("The output \"{}\" is now \"{}\", since an input has its name", name, outputNames.back()));
    }

    NetConverter::Refusals refusals;
    blobs = NetConverter(block, net, refusals, progress).convert(blobs);
    std::string reasons;
    for (const auto& [type, reason] : refusals) reasons += (reasons.empty() ? "" : "; ") + reason;
    require(refusals.empty(), "the net has no ONNX form: {}", reasons);
    for (size_t i = 0; i < net.outputs.size(); ++i) {
        const std::string& name = net.values[net.outputs[i]].source;
        require(blobs.contains(name), "the output \"{}\" has no ONNX form: it is no tensor, or not every run writes it",
                name);
        block.addOutput(block.valueOf(blobs.at(name).slot()), blobs.at(name).type());
        block.graph().values.back().name = block.graph().values.back().source = outputNames[i];
    }
    conversion.model = tidied({.dialect = &onnx::dialect(), .graph = block.finish()}, progress);
    return conversion;
}

class FromCaffe2 final : public Converter {
public:
    bool takes(const Dialect& source) const override { return &source == &caffe2::dialect(); }

    Conversion convert(const Model& model, const ShapeHints& shapes, const Progress& progress) const override {
        require(!model.graph->outputs.empty(), "the net has no outputs");
        require(!TargetOpset(model).rules->reasonToLeaveAlone(model),
                "the net has no ONNX form: it changes its own weights, as nets for training do");
        const ShapeHints dynamic = inputTypesOf(model, shapes, true);
        const ShapeHints fixed = inputTypesOf(model, shapes, false);
        try {
            return convertWith(model, dynamic, progress);
        } catch (const Error& error) {
            if (fixed == dynamic) throw;
            Conversion conversion = convertWith(model, fixed, progress);
            conversion.notes.push_back(
                fmt::format("The input shapes are fixed. With a dynamic batch, {}", error.what()));
            return conversion;
        }
    }
};

}  // namespace

const DialectPart* onnx::converter() {
    static const FromCaffe2 converter;
    return &converter;
}

}  // namespace kerf
