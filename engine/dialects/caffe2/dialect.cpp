#include "engine/dialects/caffe2/dialect.h"

#include "engine/base/text.h"
#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/fixed_point.h"
#include "engine/ir/shapes/shapes_file.h"

namespace kerf::caffe2 {
namespace {

/// Of the table that an op reads, which its type spells out.
std::optional<FusedRowLayout> rowLayoutOf(std::string_view type) {
    const auto has = [&](std::string_view word) { return type.find(word) != type.npos; };
    if (!has("BitRowwise")) return std::nullopt;
    if (!has("8Bit")) return FusedRowLayout{has("4Bit") ? 4 : 2, DType::Float16};
    return FusedRowLayout{8, has("HalfScaleBias") ? DType::Float16 : DType::Float32};
}

/// Reading every file as a net would take too long, since any text may be one.
bool isNamedAsNet(const Path& path) {
    const std::string name = lowercase(path.filename().string());
    const auto isInName = [&](const char* part) { return name.find(part) != std::string::npos; };
    return std::ranges::any_of(std::array{".pb", ".prototxt", ".model", ".mdl", "net", "predict"}, isInName) &&
           !isNamedAsInit(path);
}

struct BoundShapesFile final : ShapesFile {
    ShapeHints read(const Path& path) const override { return loadBoundShapes(path); }
};

class Caffe2Dialect final : public Dialect {
public:
    explicit Caffe2Dialect(const ShapesFile& shapesFile)
        : Dialect({.name = "Caffe2",
                   .extensions = {".pb", ".pbtxt", ".prototxt", ".txt"},
                   .readOnlyExtensions = {".model", ".mdl", ".minidb"},
                   .netInFolder = "predict_net.pb",
                   .copyOp = "Copy",
                   .hasInitNet = true,
                   .overwritesNames = true},
                  {{controlRows()},
                   {detectionRows()},
                   {elementwiseRows()},
                   {featureRows()},
                   {fillRows()},
                   {layerRows()},
                   {lookupRows()},
                   {normalizationRows()},
                   {quantizedRows()},
                   {recurrentRows()},
                   {reductionRows()},
                   {segmentRows()},
                   {shapeRows()},
                   {trainingRows()}},
                  {rewriteRules(), cutFormat(), &shapesFile}) {}

    std::optional<double> packedParameters(const Node& node, int input, const TensorType& weight) const override {
        const std::optional<FusedRowLayout> layout = input == 0 ? rowLayoutOf(node.type) : std::nullopt;
        if (!layout) return std::nullopt;
        const auto rowBytes = double(weight.shape.back().value());
        const double rows = double(weight.elements().value()) / rowBytes;
        return rows * std::max(rowBytes - layout->parameterBytes(), 0.0) * layout->perByte();
    }

    Match recognize(std::string_view /*start*/) const override { return Match::Possible; }
    Model read(const Path& path, const LoadOptions& options) const override { return caffe2::read(path, options); }
    void write(const Model& model, const Path& net, bool hasOwnFolder, ModelTransaction& files,
               const Progress& progress) const override {
        caffe2::write(model, net, hasOwnFolder, files, progress);
    }
    GraphPtr originalGraphOf(const Model& model, const Progress& /*progress*/) const override {
        const auto* record = recordOf<ModelRecord>(model);
        return record ? record->untouched : nullptr;
    }

    bool holdsModel(const Path& path) const override { return holdsOpsOrWeights(path); }
    std::vector<Path> sideFilesOf(const Path& path) const override {
        if (!isNamedAsNet(path) || &dialectOfFile(path) != this) return {};
        const Model model = read(path, {});
        return {model.files.begin() + 1, model.graph->nodes.empty() ? model.files.begin() + 1 : model.files.end()};
    }
    bool mayBeSideFile(const Path& path, bool isText) const override {
        return isText && path.filename().string().ends_with("value_info.json");
    }
    bool isSideFileName(const Path& /*net*/, const std::string& name) const override {
        return name == "init_net.pb" || name == "value_info.json";
    }
    bool isNamedAsWeights(const Path& path) const override { return isNamedAsInit(path); }
};

}  // namespace

const Dialect& dialect() {
    static const BoundShapesFile shapesFile;
    static const Caffe2Dialect caffe2(shapesFile);
    return caffe2;
}

}  // namespace kerf::caffe2
