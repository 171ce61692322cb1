#include "tests/engine/onnx/messages.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/ir/graph/dtype.h"
#include "proto/onnx.pb.h"

namespace kerf::test {
namespace {

pb::onnx::ModelProto parseModel(const Path& path) {
    pb::onnx::ModelProto model;
    require(model.ParseFromString(readFile(path)), "{} does not parse", path.string());
    return model;
}

}  // namespace

std::string onnxNode(std::string_view type, std::string_view inputs, std::string_view outputs,
                     std::string_view fields) {
    std::string text = fmt::format("node {{ op_type: '{}' {}", type, fields);
    for (const std::string& name : splitList(inputs, ',')) text += fmt::format(" input: '{}'", name == "-" ? "" : name);
    for (const std::string& name : splitList(outputs, ',')) text += fmt::format(" output: '{}'", name);
    return text + " } ";
}

std::string onnxValue(std::string_view field, std::string_view name, std::string_view type) {
    if (type.empty()) return fmt::format("{} {{ name: '{}' }} ", field, name);
    const size_t open = type.find('[');
    std::string dims;
    for (const std::string& dim : splitList(type.substr(open + 1, type.size() - open - 2), ',')) {
        dims += parseInteger(dim) ? "dim { dim_value: " + dim + " } " : "dim { dim_param: '" + dim + "' } ";
    }
    return fmt::format("{} {{ name: '{}' type {{ tensor_type {{ elem_type: {} shape {{ {} }} }} }} }} ", field, name,
                       int(parseDType(type.substr(0, open)).value()), dims);
}

std::string onnxNested(std::string_view name, std::string_view graph) {
    return fmt::format("attribute {{ name: '{}' type: 5 g {{ {} }} }} ", name, graph);
}

std::string onnxBytes(std::string_view graph, std::string_view modelFields) {
    pb::onnx::ModelProto model;
    parseTextMessage(fmt::format("graph {{ {} }} {}", graph, modelFields), model);
    if (!model.has_ir_version()) model.set_ir_version(8);
    if (model.opset_import().empty()) model.add_opset_import()->set_version(17);
    return model.SerializeAsString();
}

Path writeOnnx(const Path& path, std::string_view graph, std::string_view modelFields) {
    writeFile(path, onnxBytes(graph, modelFields));
    return path;
}

std::string onnxText(const Path& path) { return parseModel(path).ShortDebugString(); }

std::string onnxMetadata(const Path& path, int node, std::string_view key) {
    const pb::onnx::ModelProto model = parseModel(path);
    for (const auto& entry : model.graph().node(node).metadata_props()) {
        if (entry.key() == key) return entry.value();
    }
    return {};
}

bool holdEqualMessages(const Path& a, const Path& b) {
    return parseModel(a).SerializeAsString() == parseModel(b).SerializeAsString();
}

}  // namespace kerf::test
