#include "tests/engine/dialects/caffe2_nets.h"

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "tests/support/suite.h"

namespace kerf::test {
namespace {

std::string fields(std::string_view field, std::string_view list, char separator) {
    std::string text;
    for (const std::string& blob : splitList(list, separator)) text += fmt::format("{}: \"{}\" ", field, blob);
    return text;
}

std::string statementText(std::string_view line) {
    if (line.starts_with("in ")) return fields("external_input", line.substr(3), ' ');
    if (line.starts_with("out ")) return fields("external_output", line.substr(4), ' ');
    const size_t equals = line.find('=');
    const size_t open = line.find('(');
    const size_t close = line.find(')');
    const size_t extra = line.find('<');
    return fmt::format("op {{ {}{}type: \"{}\" {} }} ", fields("input", line.substr(open + 1, close - open - 1), ','),
                       fields("output", line.substr(0, equals), ','),
                       trimmed(line.substr(equals + 1, open - equals - 1)),
                       extra == std::string_view::npos ? "" : line.substr(extra + 1, line.size() - extra - 2));
}

}  // namespace

std::string netDefText(std::string_view statements) {
    std::string text;
    for (const std::string& line : splitList(statements, '\n')) {
        for (const std::string& statement : splitList(line, ';')) text += statementText(statement);
    }
    return text;
}

std::string netArgument(std::string_view name, std::string_view statements) {
    return fmt::format("arg {{ name: \"{}\" n {{ {}}} }} ", name, netDefText(statements));
}

std::string minidbRecord(const std::string& key, const std::string& blob) {
    const int32_t lengths[] = {int32_t(key.size()), int32_t(blob.size())};
    return std::string(reinterpret_cast<const char*>(lengths), sizeof lengths) + key + blob;
}

Model openCaffe2(std::string_view net, std::string_view init, std::string_view valueInfo) {
    const ScratchFolder folder;
    writeFile(folder / "predict_net.pbtxt", netDefText(net));
    if (!init.empty()) writeFile(folder / "init_net.pbtxt", netDefText(init));
    if (!valueInfo.empty()) writeFile(folder / "value_info.json", valueInfo);
    return loadModel(folder.path());
}

Model rewritten(const Model& model) {
    const ScratchFolder folder;
    Model edited = model;
    edited.graph = std::make_shared<const Graph>(*model.graph);
    saveModel(edited, folder / "saved");
    return loadModel(folder / "saved");
}

std::string listing(const Graph& graph, std::string Value::* name) {
    const auto names = [&](const std::vector<ValueId>& values) {
        std::string text;
        for (const ValueId value : values) text += (text.empty() ? "" : ", ") + graph.values[value].*name;
        return text;
    };
    std::string text;
    for (const Node& node : graph.nodes) {
        text +=
            fmt::format("{}{} = {}({})", text.empty() ? "" : "; ", names(node.outputs), node.type, names(node.inputs));
    }
    return text;
}

}  // namespace kerf::test
