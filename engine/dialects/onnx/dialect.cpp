#include "engine/dialects/onnx/dialect.h"

#include "engine/base/text_message.h"
#include "engine/dialects/onnx/records.h"
#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

std::optional<int64_t> integerOf(const Node& node, std::string_view name) {
    const Attribute* attribute = node.attribute(name);
    return attribute && attribute->as<int64_t>() ? std::optional(*attribute->as<int64_t>()) : std::nullopt;
}

bool isOrtFormat(std::string_view start) { return start.size() >= 8 && start.substr(4, 4) == "ORTM"; }

std::vector<Dialect::OpFamily> families() {
    std::vector<Dialect::OpFamily> all;
    for (const Rows rows : {mathRows(), activationRows(), reductionRows(), sourceRows(), shapeRows(), indexingRows(),
                            layerRows(), normalizationRows(), imageRows(), quantizationRows(), recurrentRows(),
                            attentionRows(), signalRows(), controlRows(), sequenceRows()})
        all.push_back({rows});
    for (const Rows rows : {fusedRows(), fusedAttentionRows(), fusedQuantizedRows()})
        all.push_back({rows, "com.microsoft"});
    for (const Rows rows : {featureRows(), predictorRows()}) all.push_back({rows, "ai.onnx.ml"});
    return all;
}

class OnnxDialect final : public Dialect {
public:
    OnnxDialect()
        : Dialect({.name = "ONNX",
                   .extensions = {".onnx"},
                   .netInFolder = "model.onnx",
                   .copyOp = "Identity",
                   .declaresTypes = true,
                   .strictAttributes = true},
                  families(), {rewriteRules(), storedTypes(), cutFormat(), converter()}) {}

    int opsetOf(const Model& model) const override { return onnx::opsetOf(model); }

    std::optional<double> packedParameters(const Node& node, int input, const TensorType& weight) const override {
        // The last block of each column is padded, so the weight's own size may be larger.
        if ((node.type == "MatMulNBits" || node.type == "MatMulBnb4") && input == 1)
            return double(integerOf(node, "K").value_or(0)) * double(integerOf(node, "N").value_or(0));
        if (node.type != "GatherBlockQuantized" || input != 0) return std::nullopt;
        return double(weight.elements().value()) * 8 /
               double(std::clamp<int64_t>(integerOf(node, "bits").value_or(4), 1, 8));
    }

    Match recognize(std::string_view start) const override {
        if (isOrtFormat(start)) return Match::Certain;
        if (looksLikeText(start)) return start.find("ir_version") != start.npos ? Match::Certain : Match::No;
        // A ModelProto opens with the integer ir_version. Three zeros after that make it a length of four bytes.
        return start[0] == '\x08' && start.substr(1, 3) != std::string(3, '\0') ? Match::Certain : Match::No;
    }

    Model read(const Path& path, const LoadOptions& options) const override {
        const InputFile file(path);
        require(!isOrtFormat(file.read(0, std::min<uint64_t>(file.size(), 8))),
                "it is in ONNX Runtime's own format; open the .onnx file that it was made from");
        return onnx::read(path, options);
    }
    void write(const Model& model, const Path& net, bool /*hasOwnFolder*/, ModelTransaction& files,
               const Progress& progress) const override {
        onnx::write(model, net, files, progress);
    }
    GraphPtr originalGraphOf(const Model& model, const Progress& progress) const override {
        return onnx::originalGraphOf(model, progress);
    }
    bool isAsRead(const Model& model) const override { return onnx::isAsRead(model); }

    bool holdsModel(const Path& path) const override {
        dataFilesOf(path);
        return true;
    }
    std::vector<Path> sideFilesOf(const Path& path) const override {
        return &dialectOfFile(path) == this ? dataFilesOf(path) : std::vector<Path>();
    }
    bool mayBeSideFile(const Path& /*path*/, bool isText) const override { return !isText; }
    bool isSideFileName(const Path& net, const std::string& name) const override {
        return name.starts_with(net.filename().string());
    }
};

}  // namespace

const Dialect& dialect() {
    static const OnnxDialect onnx;
    return onnx;
}

}  // namespace kerf::onnx
